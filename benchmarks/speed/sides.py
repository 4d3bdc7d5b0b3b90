"""Runs one case on one side: `harness run` with a back end, or a peer's script."""

import json
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
import tomli_w
from cases import LEARNING_RATES, Case, table
from timing import Cost, measure

# Each peer's script, and the side that it is compared with.
PEERS = {
    "keras-script": ("keras_script.py", "harness-keras"),
    "torch-script": ("torch_script.py", "harness-torch"),
    "neuralforecast": ("neuralforecast_script.py", "harness-torch"),
}
SIDES = ("harness-keras", "keras-script", "harness-torch", "torch-script", "neuralforecast")


@dataclass(frozen=True)
class Result:
    cost: Cost
    scores: list[float]  # each configuration's validation RMSE at its best epoch


def run_harness(framework: str, case: Case, recipe: str, folder: Path) -> Result:
    """The whole command, so with the final fit, the verdict and the report that no peer makes."""
    table(case).to_csv(folder / "data.csv")
    model = f"{case.architecture}-{framework}"
    validation, test = (case.times[day].date() for day in case.splits)
    grid = {"units": case.units, "lags": case.lags, "batch_size": case.batch_size}
    suite = {
        "models": [model],
        "repeats": 1,
        "search": {
            "sampler": "grid",
            "trials": case.configurations,
            "prune": False,
            "patience": 0,
            "max_epochs": case.epochs,
            "epoch_windows": 0,
        },
        "space": {**grid, "learning_rate": LEARNING_RATES, "recipe": recipe},
        "task": [
            {"file": "data.csv", "time": "date", "series": "river", "target": "flow"}
            | {"validation_start": validation, "test_start": test}
        ],
    }
    (folder / "speed.toml").write_text(tomli_w.dumps(suite))
    cost = measure(
        [[sys.executable, "-m", "forecast_harness", "run", "speed.toml", "--workers", "2"]], folder
    )
    trials = pd.read_csv(folder / "results" / "speed" / "trials.csv")
    finished = (trials["model"] == model) & (trials["state"] == "complete")
    return Result(cost, trials.loc[finished, "validation"].tolist())


def run_peer(side: str, case: Case, python: Path, folder: Path) -> Result:
    """Two single-threaded processes, each with half the grid."""
    table(case).to_csv(folder / "data.csv")
    script, commands = Path(__file__).resolve().parent / "peers" / PEERS[side][0], []
    for half, rate in enumerate(LEARNING_RATES):
        job = {**asdict(case), "splits": case.splits, "learning_rate": rate, "name": f"half{half}"}
        commands.append([str(python), str(script), json.dumps(job)])
    cost = measure(commands, folder)
    return Result(
        cost, [score for file in folder.glob("half*.json") for score in json.loads(file.read_text())]
    )


def neuralforecast_python(venv: Path) -> Path:
    """The interpreter of NeuralForecast's own environment, which is made or completed here if need be."""
    python = venv.absolute() / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    if not any(venv.glob("lib/*/site-packages/neuralforecast")):
        print(f"Installing NeuralForecast in {venv}", file=sys.stderr)
        install = ["-m", "pip", "install", "--quiet", "neuralforecast==3.3.0", "torch==2.13.0"]
        subprocess.run([python, *install], check=True, stdout=sys.stderr)
    return python
