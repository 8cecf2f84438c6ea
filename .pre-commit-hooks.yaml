- id: holdwater
  name: holdwater leak check
  description: Refuse a commit whose backtest code reads the future.
  entry: holdwater hook
  language: python
  types_or: [python, jupyter]
  require_serial: true
