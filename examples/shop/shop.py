"""Prices an order."""

import tomllib
from pathlib import Path

SETTINGS = tomllib.loads(Path(__file__).with_name("shop.toml").read_text())


def shipping(subtotal: int) -> int:
    fee: int = SETTINGS["shipping_fee"]
    return 0 if subtotal >= SETTINGS["free_shipping_from"] else fee


def total(prices: list[int]) -> int:
    subtotal = sum(prices)
    return subtotal + shipping(subtotal)
