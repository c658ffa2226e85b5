"""Writes bookings.csv: 30 weeks of synthetic hotel bookings, for docs/how-to/update-or-retrain.md.

The table is as untidy as a real export: it has dates, 300 agents, gaps, a rare class, a channel
that opens late, and labels that come weeks after their rows. Until week 15 the bookings made far
ahead are the ones that get cancelled. From then on it is the costly ones.
"""

import csv
import math
import random
from datetime import datetime, timedelta
from pathlib import Path

DAYS, BOOKINGS_A_DAY, AGENTS = 210, 60, 300
FIRST_DAY = datetime(2024, 1, 1)
DAY_OF_THE_APP, DAY_OF_THE_CHANGE = 60, 105
CHANNELS = {"direct": -1.0, "agent": 0.0, "web": 0.5, "app": 1.0}  # Each adds to the log odds.


def booking(day: int, agents: list[float], draw: random.Random) -> dict[str, object]:
    booked = FIRST_DAY + timedelta(days=day, minutes=draw.randrange(24 * 60))
    days_ahead, price = 1 + min(round(draw.expovariate(1 / 14)), 60), round(draw.gauss(120, 25))
    channel = draw.choice(list(CHANNELS)[: 3 if day < DAY_OF_THE_APP else 4])
    agent = int(AGENTS * draw.random() ** 3)  # A few agents make most bookings.
    risk = (days_ahead - 14) / 12 if day < DAY_OF_THE_CHANGE else (price - 120) / 20
    log_odds = -3 + risk + CHANNELS[channel] + agents[agent] + 0.7 * (booked.hour < 6)
    cancelled = draw.random() < 1 / (1 + math.exp(-log_odds))
    arrival = booked + timedelta(days=days_ahead)
    return {
        "booking_id": f"B{draw.getrandbits(40):010X}",
        "booked": f"{booked:%Y-%m-%d %H:%M}",
        "arrival": f"{arrival:%Y-%m-%d}",
        "agent": f"agent-{agent}" if draw.random() > 0.15 else "",
        "channel": channel,
        "price": price if draw.random() > 0.05 else "",
        "nights": draw.randint(1, 7),
        "settled": f"{arrival + timedelta(days=draw.randint(0, 3)):%Y-%m-%d}",
        "cancelled": "yes" if cancelled else "no",
    }


def main() -> None:
    draw = random.Random(0)
    agents = [draw.gauss(0, 0.8) for _ in range(AGENTS)]
    rows = [booking(day, agents, draw) for day in range(DAYS) for _ in range(BOOKINGS_A_DAY)]
    with Path("bookings.csv").open("x", newline="") as file:  # never over a file of your own
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
