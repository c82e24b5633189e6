"""The fixed text at the top of each page. It says how to read the tables, and nothing of what they show."""

SUMMARY = """# Results

- **K**: [Kavumba, Takahashi and Oda 2022](kavumba.md), with every table and figure
- **S**: [Srikanth and Rudinger 2022](srikanth.md), with every table and figure
- [What was run](runs.md): each run's model, size, precision and command

Figures are percentages. ± is the spread over seeds, and brackets hold a 95% interval. Each claim is quoted, and is
asked about twice: by the paper's own measure, and by our controls. An answer is "yes" or "no" only if the whole
interval says so. It is "not tested" if a model that it rests on has not learnt. `docs/reproducing.md` has the rules,
and says what the answers mean.

K names two kinds of cue. A *context* cue needs both texts, as shared words do. A *contextless* cue lies in the
hypothesis or the choices alone. A *gap* is the accuracy on the examples with cues, minus that on the rest.
The *AUC* is how often a model ranks an entailed pair above one that is not; 50 is chance.
"""

KAVUMBA = """# K: Kavumba, Takahashi and Oda 2022

*Are Prompt-based Models Clueless?* [Summary](README.md); [what was run](runs.md). `make k-table-1` makes Table 1, and
so on. Figures are percentages. ± is the spread over seeds, and brackets hold a 95% interval.

The paper has three seeds, and whole training and test sets. Our sizes stand under each table. A COPA example counts as
two training rows, since it is also seen with its choices exchanged.
"""

SRIKANTH = """# S: Srikanth and Rudinger 2022

*Partial-input baselines show that NLI models can ignore context, but they don't.* [Summary](README.md);
[what was run](runs.md). `make s-table-1` makes Table 1, and so on. Figures are percentages. ± is the spread over
seeds, and brackets hold a 95% interval.

The paper has five seeds, and whole training and test sets. Our sizes stand under each table.
"""

REMEDIES = """# Results of the remedies

[What was run](runs.md). Figures are percentages. ± is the spread over seeds, and brackets hold a 95% interval.

The curve is what the plain model reaches when its logits are only shifted. `docs/remedies.md` explains the verdicts.
The revised premises were made and labelled by crowd workers for Kaushik, Hovy and Lipton 2020. S's edits
are by Srikanth and Rudinger 2022. The machine's edits are model-written and model-labelled.
"""
