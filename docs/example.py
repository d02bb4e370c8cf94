import ucreg

s = ucreg.datasets.salary_survey(rng=1)  # simulated
model = ucreg.UncoupledOLS.from_formula(
    "salary ~ education + experience + sector", s.data, s.target, s.pairs
)
res = model.fit()
print(res.summary().tables[1])
