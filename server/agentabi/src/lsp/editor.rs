//! What the server asks of the editor, by whichever message that editor has for it.

use super::convert;
use agentabi_engine::Editor;
use agentabi_ir::{
    api::{self, ClientFeatures, LineEdit, Method, SyncBufferParams, SyncBufferResult, method},
    text::printable,
};
use futures::future::BoxFuture;
use std::{path::Path, sync::OnceLock, time::Duration};
use tokio::time::timeout;
use tower_lsp::{
    Client,
    lsp_types::{request::*, *},
};

/// The `source` of the diagnostics that flag conflicts.
pub const SOURCE: &str = "agentabi";
const CONFLICT: &str =
    "The agent changed these lines too. Your text was kept; a code action takes the agent's.";

const OPENING_LIMIT: Duration = Duration::from_secs(3);

pub struct LspEditor {
    client: Client,
    capabilities: OnceLock<ClientCapabilities>,
}

enum SyncBuffer {}

impl Request for SyncBuffer {
    type Params = SyncBufferParams;
    type Result = SyncBufferResult;
    const METHOD: &'static str = method::SyncBuffer::NAME;
}

impl LspEditor {
    pub fn new(client: Client) -> Self {
        Self { client, capabilities: OnceLock::new() }
    }

    pub fn learn(&self, capabilities: ClientCapabilities) {
        self.capabilities.get_or_init(|| capabilities);
    }

    fn window(&self) -> Option<&WindowClientCapabilities> {
        self.capabilities.get()?.window.as_ref()
    }

    pub fn can_choose(&self) -> bool {
        self.window().is_some_and(|window| window.show_message.is_some())
    }

    /// Spawned, as tower-lsp panics on the reply to a request whose future was dropped.
    async fn request<R: Request + 'static>(&self, params: R::Params) -> Option<R::Result>
    where
        R::Params: Send,
        R::Result: Send,
    {
        let client = self.client.clone();
        tokio::spawn(async move { client.send_request::<R>(params).await }).await.ok()?.ok()
    }

    pub async fn tell(&self, kind: MessageType, message: &str) {
        self.client.show_message(kind, inert(message)).await;
    }

    /// Whether the editor will show progress on `token`.
    pub async fn create_progress(&self, token: String) -> bool {
        let params = WorkDoneProgressCreateParams { token: NumberOrString::String(token) };
        self.window().is_some_and(|window| window.work_done_progress == Some(true))
            && self.request::<WorkDoneProgressCreate>(params).await.is_some()
    }

    /// Asks whatever the editor's capabilities say: Helix opens documents without announcing it.
    pub async fn show_file(&self, path: &Path) {
        let opening = async {
            let uri = Url::from_file_path(path).ok()?;
            let params = ShowDocumentParams {
                uri,
                external: Some(false),
                take_focus: Some(true),
                selection: None,
            };
            self.request::<ShowDocument>(params).await.filter(|shown| shown.success)
        };
        if !matches!(timeout(OPENING_LIMIT, opening).await, Ok(Some(_))) {
            self.tell(MessageType::INFO, &format!("The agent's answer is in {}", path.display()))
                .await;
        }
    }

    /// For an editor with no client of ours.
    async fn apply_edit(
        &self,
        SyncBufferParams { uri, version, edits, .. }: SyncBufferParams,
        line_count: u32,
    ) -> Option<bool> {
        let text_document = OptionalVersionedTextDocumentIdentifier {
            uri: uri.parse().ok()?,
            version: Some(version),
        };
        let edits =
            edits.into_iter().map(|edit| OneOf::Left(text_edit(edit, line_count))).collect();
        let changes = DocumentChanges::Edits(vec![TextDocumentEdit { text_document, edits }]);
        let edit = WorkspaceEdit { document_changes: Some(changes), ..WorkspaceEdit::default() };
        let params = ApplyWorkspaceEditParams { label: Some("Agent's edit".into()), edit };
        Some(self.request::<ApplyWorkspaceEdit>(params).await?.applied)
    }
}

/// The buffer's last line has no break after it, so an edit that reaches it takes the one before.
fn text_edit(LineEdit { start, end, lines }: LineEdit, line_count: u32) -> TextEdit {
    let (line_start, line_end) =
        (|line| Position::new(line, 0), |line| Position::new(line, i32::MAX.unsigned_abs()));
    let (range, new_text) = match start.checked_sub(1) {
        _ if end < line_count => (
            Range::new(line_start(start), line_start(end)),
            lines.iter().map(|line| format!("{line}\n")).collect(),
        ),
        Some(above) => (
            Range::new(line_end(above), line_end(end - 1)),
            lines.iter().map(|line| format!("\n{line}")).collect(),
        ),
        None => (Range::new(line_start(0), line_end(end - 1)), lines.join("\n")),
    };
    TextEdit { range, new_text }
}

/// VS Code makes `[text](command:…)` in a message a link that runs the command.
fn inert(message: &str) -> String {
    printable(message).replace("](", "] (")
}

impl Editor for LspEditor {
    fn features(&self) -> Option<ClientFeatures> {
        let ours = self.capabilities.get()?.experimental.as_ref()?.get("agentabi")?;
        Some(convert(ours).unwrap_or_default())
    }

    fn choose(&self, question: String, choices: Vec<String>) -> BoxFuture<'_, Option<usize>> {
        Box::pin(async move {
            let item = |title: &String| MessageActionItem {
                title: title.clone(),
                properties: Default::default(),
            };
            let actions = Some(choices.iter().map(item).collect());
            let params = ShowMessageRequestParams {
                typ: MessageType::WARNING,
                message: inert(&question),
                actions,
            };
            let chosen = self.request::<ShowMessageRequest>(params).await??;
            choices.iter().position(|choice| *choice == chosen.title)
        })
    }

    fn can_sync_buffers(&self) -> bool {
        let workspace =
            self.capabilities.get().and_then(|capabilities| capabilities.workspace.as_ref());
        self.features().is_some()
            || workspace.is_some_and(|workspace| workspace.apply_edit == Some(true))
    }

    fn sync_buffer(&self, params: SyncBufferParams, line_count: u32) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            match self.features() {
                Some(_) => {
                    self.request::<SyncBuffer>(params).await.is_some_and(|result| result.applied)
                }
                None => self.apply_edit(params, line_count).await.unwrap_or(false),
            }
        })
    }

    fn show_conflicts(&self, uri: String, ranges: Vec<api::Range>) -> BoxFuture<'_, ()> {
        let flag = |range| Diagnostic {
            range,
            severity: Some(DiagnosticSeverity::WARNING),
            source: Some(SOURCE.into()),
            message: CONFLICT.into(),
            ..Diagnostic::default()
        };
        let diagnostics = ranges.into_iter().filter_map(convert).map(flag).collect();
        Box::pin(async move {
            if let Ok(uri) = uri.parse() {
                self.client.publish_diagnostics(uri, diagnostics, None).await;
            }
        })
    }
}
