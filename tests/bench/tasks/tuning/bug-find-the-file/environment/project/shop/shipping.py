FREE_FROM = 50
FLAT_RATE = 5


def shipping_cost(subtotal):
    if subtotal > FREE_FROM:
        return 0
    return FLAT_RATE
