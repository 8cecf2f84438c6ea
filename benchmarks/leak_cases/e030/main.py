import pandas as pd
from collections import Counter, defaultdict

close = pd.read_csv("data/prices.csv")["close"].tolist()
moves = [b / a - 1 for a, b in zip(close, close[1:])]
letters = "".join("U" if m > 0 else "D" for m in moves)

seen = defaultdict(Counter)
bets, total = [], 0.0
for t in range(3, len(moves)):
    tally = seen[letters[t - 3:t]]
    bet = (tally["U"] > tally["D"]) - (tally["U"] < tally["D"])
    total += bet * moves[t]
    tally[letters[t]] += 1
    bets.append(bet)
print(f"pattern table: {total:+.3f} from {sum(map(abs, bets))} bets")
