from .templates import RECEIPT


def send_receipt(order):
    print(RECEIPT.format(order))
