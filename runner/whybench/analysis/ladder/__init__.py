"""One model at several quants, each against the finest. docs/quant-ladder.md gives the method."""
