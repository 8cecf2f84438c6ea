import pandas as pd

prices = pd.read_csv('data/prices.csv')['close'].tolist()

states = []
for i, p in enumerate(prices):
    around = prices[max(0, i - 5):i + 5]
    avg = sum(around) / len(around)
    states.append(1 if p < avg * 0.995 else 0)

capital = 1000
for i in range(1, len(prices)):
    if states[i - 1]:
        capital *= prices[i] / prices[i - 1]

print('capital:', int(capital))
print('days in:', sum(states))
