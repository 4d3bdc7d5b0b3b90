"""The usual Keras search: a new model and `fit` for each trial."""

from collections.abc import Iterable

import keras
from job import JOB
from keras import layers
from search import Pair, search


def fit(train: Pair, validation: Pair, units: int, batch_size: int) -> Iterable[tuple[float, float]]:
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    if JOB["architecture"] == "mlp":
        first = [layers.Flatten(), layers.Dense(units, "relu")]
    else:
        first = [{"lstm": layers.LSTM, "gru": layers.GRU}[JOB["architecture"]](units)]
    head = [layers.Dense(units, "relu"), layers.Dense(1)]
    model = keras.Sequential([keras.Input(train[0].shape[1:]), *first, *head])
    model.compile(keras.optimizers.Adam(JOB["learning_rate"]), "mse")
    history = model.fit(
        *train,
        batch_size=batch_size,
        epochs=JOB["epochs"],
        validation_data=validation,
        validation_batch_size=1024,
        verbose=0,
    ).history
    return zip(history["loss"], history["val_loss"], strict=True)


if __name__ == "__main__":
    search(fit)
