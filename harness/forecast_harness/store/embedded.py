"""The SQLite store in a results folder: made so that a kill cannot spoil it, and mended after a move."""

import sqlite3
from contextlib import closing
from pathlib import Path

from forecast_harness.store.location import sqlite_uri
from forecast_harness.store.settings import FORMAT_TAG

_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
)


def create(database: Path) -> None:
    """Build it under another name: MLflow's migrations cannot be resumed."""
    import sqlalchemy
    from mlflow.store.db.utils import _initialize_tables

    draft = database.with_name(f".{database.name}.new")
    draft.unlink(missing_ok=True)
    engine = sqlalchemy.create_engine(sqlite_uri(draft))

    @sqlalchemy.event.listens_for(engine, "connect")
    def unjournalled(connection: sqlite3.Connection, record: object) -> None:
        connection.execute("PRAGMA journal_mode = MEMORY")

    _initialize_tables(engine)
    engine.dispose()
    draft.replace(database)


def artifact_root(database: Path) -> str:
    return (database.parent / "artifacts").as_uri()


def follow_move(database: Path) -> None:
    """MLflow keeps absolute paths to artifacts. Point those of our experiments at where the folder is now."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        ours = connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments "
            "JOIN experiment_tags USING (experiment_id) WHERE key = ?",
            [FORMAT_TAG],
        )
        for experiment, old in ours.fetchall():
            new = f"{artifact_root(database)}/{old.rpartition('/')[2]}"
            for table, column in _PATHS if new != old else ():
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE experiment_id = :experiment AND substr({column}, 1, length(:old)) = :old",
                    {"new": new, "old": old, "experiment": experiment},
                )
