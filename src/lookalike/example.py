"""Simulated data for trying out the library."""

from typing import Any

import numpy as np
import polars as pl

DAY = np.timedelta64(1, "D")
WARDS = {
    "Cardiology": "North",
    "Orthopaedics": "North",
    "Maternity": "South",
    "Respiratory": "South",
}


def example_table(rows: int = 5_000, seed: int = 0) -> pl.DataFrame:
    """Simulate a table of hospital stays.

    It has an identifier, ordered dates, a total that is a sum, missing values whose rate depends on
    the ward, and three diets that only one patient each has.

    >>> stays = example_table(rows=100)
    >>> stays.shape
    (100, 14)
    >>> stays.columns[:3]
    ['patient_id', 'age', 'sex']
    """
    rng = np.random.default_rng(seed)
    ward = rng.choice(list(WARDS), rows, p=[0.3, 0.25, 0.2, 0.25])
    maternity = ward == "Maternity"
    age = np.where(maternity, rng.normal(31, 5, rows), 95 - rng.gamma(5, 6, rows)).clip(18).round()
    female = maternity | (rng.random(rows) < 0.45)
    smoker = rng.random(rows) < np.where(ward == "Respiratory", 0.5, 0.15)
    weight = rng.lognormal(np.where(female, 4.2, 4.4), 0.16).round(1)
    pressure = rng.normal(85 + 0.45 * age + 0.2 * weight + 6 * smoker, 10).round()
    nights = rng.poisson(rng.gamma(3, 0.3 + age / 60))
    admitted = np.datetime64("2023-01-01") + rng.integers(0, 730, rows) * DAY
    care = (300 + nights * rng.gamma(20, 24, rows)).round(2)
    surgery = np.where(rng.random(rows) < np.where(ward == "Orthopaedics", 0.7, 0.1), 1, 0)
    surgery = (surgery * rng.lognormal(8.3, 0.4, rows)).round(-1)
    diet = rng.choice(["standard", "vegetarian", "diabetic"], rows, p=[0.75, 0.1, 0.15])
    diet = diet.astype(object)
    diet[rng.choice(rows, 3, replace=False)] = ["ketogenic", "low copper", "low protein"]
    return pl.DataFrame(
        {
            "patient_id": [f"P{number:06}" for number in rng.permutation(rows) + 1],
            "age": age.astype(int),
            "sex": np.where(female, "F", "M"),
            "weight_kg": weight,
            "smoker": smoker,
            "systolic": np.where(rng.random(rows) < 0.05 + 0.3 * maternity, np.nan, pressure),
            "ward": ward,
            "site": [WARDS[name] for name in ward],
            "diet": diet.tolist(),
            "admitted": admitted,
            "discharged": admitted + nights * DAY,
            "care_cost": care,
            "surgery_cost": surgery,
            "total_cost": (care + surgery).round(2),
        }
    ).with_columns(pl.col("systolic").fill_nan(None).cast(pl.Int64))


def example_tables(customers: int = 1_000, seed: int = 0) -> dict[str, pl.DataFrame]:
    """Simulate the related tables of a shop.

    Firms order more often and in larger quantities, and each customer has a favourite shelf.

    >>> shop = example_tables(customers=50)
    >>> list(shop)
    ['products', 'customers', 'orders', 'order_lines']
    >>> shop["customers"].height
    50
    """
    rng, shelves = np.random.default_rng(seed), np.array(["garden", "kitchen", "office"])
    shelf = np.arange(60) % 3
    price = rng.lognormal(2 + shelf / 2, 0.4).round(2)
    is_firm, favourite = rng.random(customers) < 0.3, rng.integers(3, size=customers)
    joined = np.datetime64("2021-01-01") + rng.integers(0, 1_000, customers) * DAY
    buyer = np.repeat(np.arange(customers), rng.poisson(np.where(is_firm, 6, 1.5)))
    order = np.repeat(np.arange(len(buyer)), rng.integers(1, 5, len(buyer)))
    strays = rng.random(len(order)) < 0.2
    product = 3 * rng.integers(20, size=len(order)) + (favourite[buyer[order]] + strays) % 3
    quantity = 1 + rng.poisson(np.where(is_firm[buyer[order]], 8, 0.5))
    tables: dict[str, dict[str, Any]] = {
        "products": {"product_id": np.arange(60) + 1, "shelf": shelves[shelf], "price": price},
        "customers": {
            "customer_id": np.arange(customers) + 1,
            "email": [f"customer{number}@example.org" for number in range(customers)],
            "segment": np.where(is_firm, "firm", "home"),
            "joined": joined,
        },
        "orders": {
            "order_id": np.arange(len(buyer)) + 1,
            "customer_id": buyer + 1,
            "placed": joined[buyer] + rng.gamma(1.5, 60, len(buyer)).astype(int) * DAY,
            "total": np.bincount(order, price[product] * quantity).round(2),
        },
        "order_lines": {
            "order_id": order + 1,
            "line_no": np.arange(len(order)) - np.searchsorted(order, order) + 1,
            "product_id": product + 1,
            "unit_price": price[product],
            "quantity": quantity,
        },
    }
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}
