def calc(price, discount):
    return price * (100 - discount) / 100
