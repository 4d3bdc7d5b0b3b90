"""The usual PyTorch search: a loop over a `DataLoader` for each trial."""

from collections.abc import Iterable

import torch
from job import JOB
from search import Pair, search
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset


class LastState(nn.Module):
    def __init__(self, columns: int, units: int) -> None:
        super().__init__()
        self.cell = {"lstm": nn.LSTM, "gru": nn.GRU}[JOB["architecture"]](columns, units, batch_first=True)

    def forward(self, windows: Tensor) -> Tensor:
        states: Tensor = self.cell(windows)[0]
        return states[:, -1]


def fit(train: Pair, validation: Pair, units: int, batch_size: int) -> Iterable[tuple[float, float]]:
    torch.manual_seed(0)
    _, lags, columns = train[0].shape
    if JOB["architecture"] == "mlp":
        first: nn.Module = nn.Sequential(nn.Flatten(), nn.Linear(lags * columns, units), nn.ReLU())
    else:
        first = LastState(columns, units)
    model = nn.Sequential(first, nn.Linear(units, units), nn.ReLU(), nn.Linear(units, 1))
    optimizer = torch.optim.Adam(model.parameters(), JOB["learning_rate"])
    loader = DataLoader(TensorDataset(*map(torch.from_numpy, train)), batch_size, shuffle=True)
    held_inputs, held_answers = map(torch.from_numpy, validation)
    for _ in range(JOB["epochs"]):
        model.train()
        total = 0.0
        for inputs, answers in loader:
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(inputs), answers)
            loss.backward()
            optimizer.step()
            total += loss.item()
        model.eval()
        with torch.no_grad():
            error = nn.functional.mse_loss(model(held_inputs), held_answers).item()
        yield total / len(loader), error


if __name__ == "__main__":
    search(fit)
