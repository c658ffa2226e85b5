"""The families that models are listed by."""

OUTSIDE = "outside"

# A list of models has these headings, in this order.
HEADINGS = {
    "incremental network": "Incremental networks",
    "booster": "Boosted trees",
    "classic": "Classic models",
    "study network": "The study's networks",
    "modern network": "Modern networks",
    "private network": "Differentially private networks",
    "online tree": "Online trees",
    "baseline": "Baselines",
    OUTSIDE: "From outside",
}
