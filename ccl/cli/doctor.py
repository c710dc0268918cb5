"""`ccl doctor`."""

from ccl.cli.options import AsJson
from ccl.cli.output import print_json, say
from ccl.errors import UserError


def doctor(as_json: AsJson = False) -> None:
    """Check this machine before a lecture: its versions, device and folders, and two seconds of training."""
    tell = (lambda line: None) if as_json else say
    try:
        from ccl.hosting import checkup

        versions = checkup.versions()
    except (ImportError, OSError) as error:
        raise UserError(f"A library cannot be loaded: {error}. Install CCL Lab again, in a new environment.") from error
    tell("Versions  " + ", ".join(f"{name} {version}" for name, version in versions.items()))
    hardware, folders = checkup.hardware(), checkup.folders()
    tell(f"Devices   {', '.join(hardware['devices'])}; {hardware['cores']} cores")
    tell("Folders   {home}, with {free_gb} GB free. CCL_HOME moves it.".format_map(folders))
    trial = checkup.trial()
    tell("Training  {steps} steps in {seconds:.1f} s on the {device}, to {accuracy:.0f}% accuracy.".format_map(trial))
    tell(f"Ready. CCL's run in the race on Home should take about {trial['lecture_seconds']} s.")
    if as_json:
        print_json({"versions": versions, **hardware, "folders": folders, "trial": trial})
