"""A task of one's own tokens: a hidden Markov model, with the forward algorithm as its ceiling."""

import numpy as np

import icl_lab


@icl_lab.task
class Casino:
    """A dealer rolls a fair die or a loaded one, and now and then swaps them unseen."""

    vocabulary = 6

    def __init__(self, length=40, swap=0.05):
        self.length = length
        self.moves = np.array([[1 - swap, swap], [swap, 1 - swap]])
        self.dice = np.array([[1 / 6] * 6, [0.04] * 5 + [0.8]])

    def sequence(self, generator):
        swaps = generator.random(self.length) < self.moves[0, 1]
        in_hand = (generator.integers(2) + swaps.cumsum()) % 2
        return generator.multinomial(1, self.dice[in_hand]).argmax(1)

    def forward_algorithm(self, tokens):
        belief, answers = np.array([0.5, 0.5]), []
        for token in tokens:
            belief = belief * self.dice[:, token]
            belief = belief / belief.sum() @ self.moves
            answers.append(belief @ self.dice)
        return np.array(answers)

    def references(self):
        return {"ceiling": self.forward_algorithm}
