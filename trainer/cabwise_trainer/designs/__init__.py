"""Planning a trial: a pattern of runs, put on the machine's notches, as a run sheet."""

from cabwise_trainer.designs.plan import Plan, plan_trial
from cabwise_trainer.designs.run_sheet import write_run_sheet

__all__ = ["Plan", "plan_trial", "write_run_sheet"]
