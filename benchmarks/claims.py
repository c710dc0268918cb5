"""Check every claim of the course over several seeds. Runs that are in the store already are reused.

python benchmarks/claims.py
python benchmarks/claims.py --cifar10 cifar10.npz --only photographs
"""

import argparse
import sys

from ccl.teaching import recordings
from ccl.teaching.claims import CLAIMS, Claim, ClaimResult


def check(claim: Claim, seed: int, photographs: str | None) -> ClaimResult:
    runs = [recordings.train(spec, seed, photographs) for spec in claim.specs]
    return claim.check(*runs) if runs else claim.check(seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cifar10", help="a path that holds CIFAR-10, in place of its download")
    parser.add_argument("--only", nargs="+", default=[""], help="only the claims whose names contain one of these")
    options = parser.parse_args()
    held, failed, skipped = list[str](), list[str](), list[str]()
    for claim in CLAIMS:
        if not any(part in claim.name for part in options.only):
            continue
        print(f"{claim.name}: {claim.question} {claim.expected}.")
        if not all(recordings.can_train(spec, options.cifar10) for spec in claim.specs):
            print("  skipped: run `ccl data fetch cifar10`, or give --cifar10")
            skipped.append(claim.name)
            continue
        findings = [check(claim, seed, options.cifar10) for seed in range(options.seeds)]
        for seed, finding in enumerate(findings):
            print(f"  seed {seed} {'holds' if finding.holds else 'FAILS'}: {finding.evidence}", flush=True)
        (held if all(finding.holds for finding in findings) else failed).append(claim.name)
    print(f"{len(held)} held on all {options.seeds} seeds, {len(failed)} failed, {len(skipped)} skipped.", *failed)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
