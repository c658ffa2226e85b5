"""Writes bookings.csv: 20 weeks of made-up hotel bookings, for docs/update-or-retrain.md.

Early on, bookings made far ahead are the ones that get cancelled. Later it is the dear ones.
"""

import csv
import math
import random
from datetime import date, timedelta
from pathlib import Path

DAYS, BOOKINGS_A_DAY = 140, 50
FIRST_DAY = date(2024, 1, 1)
CHANNELS = {"direct": -1.0, "agent": 0.0, "web": 0.7}  # what each adds to the log odds


def booking(day: int, draw: random.Random) -> tuple[date, int, int, int, str, str]:
    days_ahead, price = round(draw.expovariate(1 / 40)), round(draw.gauss(120, 25))
    channel, late = draw.choice(list(CHANNELS)), day / DAYS
    log_odds = (1 - late) * (days_ahead - 40) / 12 + late * (price - 120) / 8 + CHANNELS[channel]
    cancelled = "yes" if draw.random() < 1 / (1 + math.exp(-log_odds)) else "no"
    nights = draw.randint(1, 7)
    return FIRST_DAY + timedelta(days=day), days_ahead, price, nights, channel, cancelled


def main() -> None:
    draw = random.Random(0)
    with Path("bookings.csv").open("x", newline="") as file:  # never over a file of your own
        writer = csv.writer(file)
        writer.writerow(["arrival", "days_ahead", "price", "nights", "channel", "cancelled"])
        writer.writerows(booking(day, draw) for day in range(DAYS) for _ in range(BOOKINGS_A_DAY))


if __name__ == "__main__":
    main()
