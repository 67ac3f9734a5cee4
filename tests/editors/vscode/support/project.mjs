export const CART = `from dataclasses import dataclass

GREETING = "Café ☕ 😀 open"


@dataclass
class Item:
    name: str
    price: float
    quantity: int = 1


def total(items, discount=0):
    subtotal = sum(item.price for item in items)
    return subtotal - discount


def receipt(items):
    lines = [f"{item.name}: {item.price}" for item in items]
    return "\\n".join(lines)
`;

export const numbered = (count, line) =>
  Array.from({ length: count }, (_, index) => `${line(index + 1)}\n`).join("");
