"""What the course says will happen. A lesson asks each claim as a question, and answers it from the numbers.

benchmarks/claims.py puts the same questions to several seeds.
"""

from ccl.teaching.claims import cognitive, families, judging, pretraining, toys
from ccl.teaching.claims.asking import CLAIMS, Claim, ClaimResult, claim

__all__ = ["CLAIMS", "Claim", "ClaimResult", "claim", "cognitive", "families", "judging", "pretraining", "toys"]
