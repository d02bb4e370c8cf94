"""Two ways to pass messages between the answers and the rows' latent values.

An engine is handed an `Index` and an `AnswerModel`, and gives beliefs about z. It knows
no prior, no likelihood and no target value of its own.
"""
