from pricing import calc

print(calc(50, 10))
