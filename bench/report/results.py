"""pytest-benchmark's JSON, as families of cases."""

import statistics
from collections import defaultdict


class Results:
    def __init__(self, saved):
        self.machine, self.peer = saved["machine_info"], saved["machine_info"]["peer"]
        self.first_calls, self.loops, cases = [], [], defaultdict(dict)
        self.programs, self.scripts = [], []
        for benchmark in saved["benchmarks"]:
            info = benchmark["extra_info"]
            if "family" in info:
                case = cases[info["family"], info["case"]]
                case |= {**info, info["who"]: benchmark["stats"]["median"]}
            elif "program" in info:
                self.programs.append(info)
            elif "script" in info:
                self.scripts.append(info)
            elif "loop" in info:
                self.loops.append(info)
            elif info:
                self.first_calls.append(info)
        self.families = defaultdict(list)
        for case in cases.values():
            if "rocmini" in case:
                case["case"] += " (the results differ)" * case.get("differs", False)
                self.families[case["family"]].append(case)

    def cases(self, *families):
        """A name that ends in a colon stands for every family that starts so."""
        return [case for name in self.named(*families) for case in self.families[name]]

    def named(self, *families):
        return [
            name
            for wanted in families
            for name in self.families
            if name == wanted or (wanted.endswith(":") and name.startswith(wanted))
        ]


def speed_up(case, over="peer"):
    return case[over] / case["rocmini"] if over in case else None


def mean_and_worst(cases, over="peer"):
    ratios = [speed_up(case, over) for case in cases if over in case]
    return (statistics.geometric_mean(ratios), min(ratios)) if ratios else (None, None)
