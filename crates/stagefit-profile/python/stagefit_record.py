"""The script that Tracy starts. The user's own script, and its arguments, are named in the plan."""

from stagefit_agent import recording

recording.main()
