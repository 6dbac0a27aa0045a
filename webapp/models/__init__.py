from webapp.models.accounts import Identity, Invitation, PasswordTry, ResetLink, Role, SignInLink, User
from webapp.models.additions import Addition, AdditionStatus, Approver
from webapp.models.alerts import Alert, AlertState, Audit, AuditSource, StepTally
from webapp.models.announcements import Announcement, AnnouncementState
from webapp.models.assignments import Assignment, AssignmentState
from webapp.models.blind_tests import BlindTest
from webapp.models.cases import SavedCase
from webapp.models.changes import Change, Via
from webapp.models.chart_summaries import ChartSummary
from webapp.models.chats import Chat, ChatReply, ChatSettings, ChatTurn, ReplyEnding
from webapp.models.datasets import Dataset, DatasetVersion, Upload
from webapp.models.errands import Errand, ErrandState
from webapp.models.evaluations import Evaluation
from webapp.models.exports import Export, ExportForm, HubPush
from webapp.models.gap_alerts import GapAlert
from webapp.models.judges import JudgeEndpoint
from webapp.models.label_uploads import LabelUpload
from webapp.models.labels import Label, LabelKind
from webapp.models.pipelines import Pipeline, PipelineInput, PipelineState, Stage, StageState
from webapp.models.purges import Purge
from webapp.models.queues import Filling, Item, ItemEmbedding, Queue, QueueKind, Reply, Stream
from webapp.models.repairs import Repair, RepairMethod, Replay
from webapp.models.results import Checkpoint, Group, HeldOutScore, Rollout, Split, StepMetrics
from webapp.models.rewards import Reward, RewardVersion
from webapp.models.rubrics import Rubric, RubricDraft, RubricVersion
from webapp.models.runs import Attempt, DeviceLease, Outcome, Run, RunState
from webapp.models.stock import Standing, Stock
from webapp.models.stored_files import Removal, StoredFile, StoredState
from webapp.models.sweeps import Sweep
from webapp.models.switches import RewardSwitch
from webapp.models.tags import RunTag
from webapp.models.tokens import ApiToken, IdempotencyKey
from webapp.models.workers import DeviceReport, Follower, Worker

__all__ = [
    "Addition",
    "AdditionStatus",
    "Alert",
    "AlertState",
    "Announcement",
    "AnnouncementState",
    "ApiToken",
    "Approver",
    "Assignment",
    "AssignmentState",
    "Attempt",
    "Audit",
    "AuditSource",
    "BlindTest",
    "Change",
    "ChartSummary",
    "Chat",
    "ChatReply",
    "ChatSettings",
    "ChatTurn",
    "Checkpoint",
    "Dataset",
    "DatasetVersion",
    "DeviceLease",
    "DeviceReport",
    "Errand",
    "ErrandState",
    "Evaluation",
    "Export",
    "ExportForm",
    "Filling",
    "Follower",
    "GapAlert",
    "Group",
    "HeldOutScore",
    "HubPush",
    "IdempotencyKey",
    "Identity",
    "Invitation",
    "Item",
    "ItemEmbedding",
    "JudgeEndpoint",
    "Label",
    "LabelKind",
    "LabelUpload",
    "Outcome",
    "PasswordTry",
    "Pipeline",
    "PipelineInput",
    "PipelineState",
    "Purge",
    "Queue",
    "QueueKind",
    "Removal",
    "Repair",
    "RepairMethod",
    "Replay",
    "Reply",
    "ReplyEnding",
    "ResetLink",
    "Reward",
    "RewardSwitch",
    "RewardVersion",
    "Role",
    "Rollout",
    "Rubric",
    "RubricDraft",
    "RubricVersion",
    "Run",
    "RunState",
    "RunTag",
    "SavedCase",
    "SignInLink",
    "Split",
    "Stage",
    "StageState",
    "Standing",
    "StepMetrics",
    "StepTally",
    "Stock",
    "StoredFile",
    "StoredState",
    "Stream",
    "Sweep",
    "Upload",
    "User",
    "Via",
    "Worker",
]
