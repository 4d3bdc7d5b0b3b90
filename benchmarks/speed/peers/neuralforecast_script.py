"""The same grid through NeuralForecast, with no search library, tracking, logger or checkpoints."""

from itertools import product
from math import ceil

from job import FRAME, GRID, JOB, SCALE, TEST, VALIDATION, hand_in
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MSE
from neuralforecast.models import GRU, LSTM, MLP

TABLE = FRAME.reset_index().rename(columns={"river": "unique_id", "date": "ds", "flow": "y"})


def fit(units: int, lags: int, batch_size: int) -> float:
    steps = ceil(JOB["series"] * (VALIDATION - lags) / batch_size)  # it counts steps, not epochs
    if JOB["architecture"] == "mlp":
        sizes = {"num_layers": 2, "hidden_size": units}
    else:
        sizes = {"encoder_n_layers": 1, "encoder_hidden_size": units, "decoder_hidden_size": units}
    model = {"lstm": LSTM, "gru": GRU, "mlp": MLP}[JOB["architecture"]](
        h=1,
        input_size=lags,
        hist_exog_list=list(FRAME.columns[1:]),
        loss=MSE(),
        learning_rate=JOB["learning_rate"],
        windows_batch_size=batch_size,
        max_steps=JOB["epochs"] * steps,
        val_check_steps=steps,
        scaler_type="identity",
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        **sizes,
    )
    forecaster = NeuralForecast([model], freq="D")
    forecaster.fit(TABLE, val_size=TEST - VALIDATION)
    return float(SCALE * min(loss for _, loss in forecaster.models[0].valid_trajectories) ** 0.5)


if __name__ == "__main__":
    hand_in([fit(*configuration) for configuration in product(*GRID.values())])
