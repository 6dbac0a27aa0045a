"""Where a step's time goes. Each part is a metric of the step, and whatever they leave over is shown as other work."""

SAMPLING, SCORING, UPDATING, RECORDING = "seconds_sampling", "seconds_scoring", "seconds_updating", "seconds_recording"

# Scoring is the time that the device waited for rewards, so it leaves out what was scored during other work.
PARTS = {SAMPLING: "Sampling", SCORING: "Waiting for scores", UPDATING: "Updating", RECORDING: "Recording"}
