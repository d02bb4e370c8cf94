"""Two ways to pass messages between the answers and the rows' latent values.

An engine is handed an `Index` and an `AnswerModel`. It gives beliefs about z, moves the
index's coefficients to fit them, and adds up scores for the answer model's parameters.
The penalty, an answer's likelihood and the target's values all come from outside it.
"""
