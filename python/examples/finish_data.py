"""Writes a database of motor races as CSV files, and the examples that finish.py learns from.

    python finish_data.py races-csv [--f1 FOLDER]

FOLDER has the CSV files of the Ergast database of Formula 1. By default it is ../shared/data/f1 beside the
checkout; where there is none, the races are made up.
Each start of a driver is an example: its time is the day of the race, and its label whether they finished.
"""

import argparse
import csv
import datetime
import random
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

FIRST_DAYS = {"train": "1950-01-01", "val": "2000-01-01", "test": "2005-01-01"}


def write(folder: Path, table: str, header: str, rows: Iterable[Iterable[object]]) -> None:
    with (folder / f"{table}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])


def read(folder: Path, table: str) -> list[dict[str, str]]:
    with (folder / f"{table}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def make_up(folder: Path) -> None:
    """Careless drivers crash and frail cars break, which only their earlier results reveal."""
    rng = random.Random(0)
    days = [datetime.date(1985, 3, 1) + datetime.timedelta(days=36 * race) for race in range(260)]
    careless = [0.6 * rng.random() ** 2 for _ in range(150)]
    frail = [0.5 * rng.random() ** 2 for _ in range(15)]
    results = []
    for race in range(len(days)):
        for grid, driver in enumerate(rng.sample(range(race // 2, race // 2 + 20), 20)):
            team = driver % len(frail)
            status = 2 if rng.random() < careless[driver] else 3 if rng.random() < frail[team] else 1
            laps = 60 if status == 1 else rng.randrange(60)
            results.append([len(results), race, driver, team, status, grid + 1, laps])
    countries = ["Brazil", "Finland", "Italy", "Japan"]
    write(folder, "drivers", "driverId nationality", ([i, rng.choice(countries)] for i in range(len(careless))))
    write(folder, "constructors", "constructorId nationality", ([i, rng.choice(countries)] for i in range(len(frail))))
    write(folder, "status", "statusId status", [[1, "Finished"], [2, "Accident"], [3, "Engine"]])
    write(folder, "races", "raceId date", enumerate(days))
    write(folder, "results", "resultId raceId driverId constructorId statusId grid laps", results)


def write_examples(folder: Path) -> None:
    days = {row["raceId"]: row["date"] for row in read(folder, "races")}
    good = {row["statusId"] for row in read(folder, "status") if re.fullmatch(r"Finished|\+\d+ Laps?", row["status"])}
    examples: dict[str, list[list[object]]] = {split: [] for split in FIRST_DAYS}
    for row in read(folder, "results"):
        day = days[row["raceId"]]
        split = [name for name, first in FIRST_DAYS.items() if first <= day][-1]
        examples[split].append([row["driverId"], day, int(row["statusId"] in good)])
    for split, rows in examples.items():
        write(folder, f"finish_{split}", "driverId date finished", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder to create")
    parser.add_argument("--f1", type=Path, default=Path(__file__).resolve().parents[3] / "shared" / "data" / "f1")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if (args.f1 / "results.csv").exists():
        for file in args.f1.glob("*.csv"):
            shutil.copyfile(file, args.folder / file.name)
    else:
        print(f"{args.f1} has no results.csv, so the races are made up")
        make_up(args.folder)
    write_examples(args.folder)


if __name__ == "__main__":
    main()
