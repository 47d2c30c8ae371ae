from shop.shipping import shipping_cost


def total(prices):
    subtotal = sum(prices)
    return subtotal + shipping_cost(subtotal)
