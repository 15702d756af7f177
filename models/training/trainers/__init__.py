"""Trainers: generators that take a batch of networks downhill, one step for each yield."""
