from helpdesk.ticket import Ticket


def open_tickets(titles):
    return [Ticket(title) for title in titles]
