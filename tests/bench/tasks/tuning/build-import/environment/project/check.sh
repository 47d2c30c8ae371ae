python3 -c 'import circle; print(circle.area(1))'
