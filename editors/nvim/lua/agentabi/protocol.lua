---@meta
-- The parts of the protocol that the plugin reads. A test checks them against its JSON Schema.

---@class agentabi.RunParams
---@field prompt? string
---@field agent? string
---@field model? string
---@field thinking_level? string
---@field permissions? { level?: string }
---@field interactive? boolean
---@field conversation? string
---@field briefed? boolean
---@field when_busy? "queue"|"replace"
---@field context? agentabi.ContextItem[]

---@class agentabi.ContextItem
---@field type "selection"|"file"|"diagnostics"|"image"|"text"
---@field uri? string
---@field range? lsp.Range
---@field parts? lsp.Range[]
---@field diagnostics? lsp.Diagnostic[]
---@field data? string
---@field mime? string
---@field label? string
---@field text? string

---@class agentabi.Draft
---@field params agentabi.RunParams
---@field send boolean

---@class agentabi.Progress
---@field run string
---@field conversation string
---@field events agentabi.Event[]
---@field nodes? agentabi.Node[]
---@field removed? string[]
---@field view? agentabi.RunView

---@class agentabi.Event
---@field type string
---@field text? string

---@class agentabi.RunView
---@field agent string
---@field heading string
---@field prompt string
---@field attachments string[]
---@field working_dir string
---@field level string
---@field phase "queued"|"paused"|"starting"|"working"|"waiting"|"stopping"|"done"|"removed"
---@field status_text string
---@field activity? string
---@field started integer
---@field activity_started integer
---@field asks agentabi.Ask[]
---@field can_steer boolean
---@field footer string
---@field status? string
---@field problem? string
---@field offers agentabi.Offer[]
---@field divider? string
---@field round? string

---@class agentabi.Offer
---@field action "retry"|"handoff"|"transcript"|"review"
---@field label string

---@class agentabi.Ask
---@field request_id string
---@field title string
---@field folder string
---@field description? string
---@field text string
---@field language string
---@field choices { choice: string, label: string }[]
---@field questions agentabi.Question[]

---@class agentabi.Question
---@field id string
---@field question string
---@field options { label: string, description?: string }[]
---@field multi_select? boolean

---@class agentabi.Node
---@field id string
---@field parent? string
---@field kind string
---@field state string
---@field label string
---@field description? string
---@field sections? agentabi.Section[]
---@field location? agentabi.Location
---@field request_id? string
---@field path? string
---@field expanded? boolean

---@class agentabi.Section
---@field title string
---@field lines string[]
---@field language? string
---@field cut? boolean

---@class agentabi.Location
---@field path string
---@field line? integer
---@field column? integer

---@class agentabi.Document
---@field title string
---@field text string
---@field language string
---@field path? string

---@class agentabi.Choice
---@field id string
---@field label string
---@field description? string

---@class agentabi.Preview
---@field title string
---@field attachments string[]
---@field text string
---@field problem? string
---@field unsaved? { message: string, uris: string[] }

---@class agentabi.AgentsResult
---@field agents { title: string, available: boolean, path?: string, version?: string, problem?: string }[]
---@field status string
---@field problem? string

---@class agentabi.ConversationResult
---@field conversation string
---@field title string
---@field runs agentabi.StoredRun[]

---@class agentabi.StoredRun
---@field run string
---@field prompt string
---@field events agentabi.Event[]
---@field nodes agentabi.Node[]
---@field view agentabi.RunView

---@class agentabi.ChangeSelection
---@field run string
---@field path? string
---@field hunk? string

---@class agentabi.ChangesResult
---@field files agentabi.ChangedFile[]
---@field working_dir string
---@field summary string
---@field uncovered string[]
---@field in_copy? boolean

---@class agentabi.ChangedFile
---@field path string
---@field hunks agentabi.Hunk[]
---@field description string

---@class agentabi.Hunk
---@field id string
---@field old_start integer
---@field old_lines integer
---@field new_start integer
---@field new_lines integer
---@field line integer
---@field label string
---@field diff string
---@field state "unreviewed"|"kept"|"undone"|"adopted"

---@class agentabi.DiffResult
---@field before agentabi.Side
---@field after agentabi.Side

---@class agentabi.Side
---@field label string
---@field text string

---@class agentabi.Comparison
---@field round string
---@field title string
---@field start string
---@field columns string[]
---@field rows agentabi.ComparisonRow[]

---@class agentabi.ComparisonRow
---@field run string
---@field conversation string
---@field cells string[]
---@field check_output? string

---@class agentabi.SyncBufferParams
---@field uri string
---@field version integer
---@field edits agentabi.LineEdit[]
---@field modified boolean

---@class agentabi.LineEdit
---@field start integer
---@field end integer
---@field lines string[]
