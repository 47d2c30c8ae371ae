from helpers import money

print(money(1250))
