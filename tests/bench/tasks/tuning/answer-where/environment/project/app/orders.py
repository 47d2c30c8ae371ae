from app.mail import send_receipt


def place(order):
    send_receipt(order)
