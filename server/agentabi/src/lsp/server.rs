//! The standard messages: life cycle, settings, folders and document sync.

use super::{actions, convert, editor::LspEditor, settings::Overlay, transport::Link};
use agentabi_engine::{Editor, Encoding, Engine, path_of};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::Arc;
use tower_lsp::{Client, LanguageServer, jsonrpc::Result, lsp_types::*};

pub struct Server {
    pub engine: Arc<Engine>,
    pub editor: Arc<LspEditor>,
    pub link: Link,
    overlay: Mutex<Overlay>,
}

impl Server {
    pub fn new(client: Client, engine: Arc<Engine>, link: Link) -> Self {
        let editor = Arc::new(LspEditor::new(client));
        engine.attach_editor(editor.clone());
        Self { engine, editor, link, overlay: Mutex::default() }
    }

    async fn report_bad_settings(&self) {
        if let Err(failure) = self.engine.refresh_settings() {
            self.editor.tell(MessageType::ERROR, &failure.message).await;
        }
    }

    async fn show_conflicts(&self, uri: &Url) {
        let ranges = self.engine.documents.conflict_ranges(uri.as_str());
        self.editor.show_conflicts(uri.to_string(), ranges).await;
    }
}

/// UTF-16 wherever it is offered, as other servers on the same buffer are likely to use it.
fn encoding(capabilities: &ClientCapabilities) -> (PositionEncodingKind, Encoding) {
    let offered =
        capabilities.general.as_ref().and_then(|general| general.position_encodings.as_deref());
    let known = [
        (PositionEncodingKind::UTF16, Encoding::Utf16),
        (PositionEncodingKind::UTF8, Encoding::Utf8),
        (PositionEncodingKind::UTF32, Encoding::Utf32),
    ];
    let agreed = known.iter().find(|(kind, _)| offered.unwrap_or_default().contains(kind));
    agreed.unwrap_or(&known[0]).clone()
}

#[tower_lsp::async_trait]
impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let (position_encoding, encoding) = encoding(&params.capabilities);
        self.engine.documents.set_encoding(encoding);
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri);
        let mut roots: Vec<_> = folders.filter_map(|uri| path_of(uri.as_str())).collect();
        if roots.is_empty() {
            roots.extend(params.root_uri.and_then(|uri| path_of(uri.as_str())));
        }
        self.engine.set_roots(roots);
        self.engine.set_overlay(
            self.overlay.lock().update(params.initialization_options.unwrap_or_default()),
        );
        self.editor.learn(params.capabilities);
        let sync = TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::INCREMENTAL),
            save: Some(true.into()),
            ..TextDocumentSyncOptions::default()
        };
        let folders = WorkspaceFoldersServerCapabilities {
            supported: Some(true),
            change_notifications: Some(OneOf::Left(true)),
        };
        let commands = actions::COMMANDS.map(str::to_owned).to_vec();
        Ok(InitializeResult {
            server_info: Some(ServerInfo {
                name: "agentabi".into(),
                version: Some(env!("CARGO_PKG_VERSION").into()),
            }),
            capabilities: ServerCapabilities {
                position_encoding: Some(position_encoding),
                text_document_sync: Some(sync.into()),
                code_action_provider: Some(true.into()),
                execute_command_provider: Some(ExecuteCommandOptions {
                    commands,
                    ..ExecuteCommandOptions::default()
                }),
                workspace: Some(WorkspaceServerCapabilities {
                    workspace_folders: Some(folders),
                    file_operations: None,
                }),
                experimental: Some(json!({"agentabi": {"agent_names": self.engine.agent_names()}})),
                ..ServerCapabilities::default()
            },
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.engine.sweep_copies();
        self.report_bad_settings().await;
    }

    async fn shutdown(&self) -> Result<()> {
        self.engine.interrupt_runs();
        Ok(())
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        self.engine.set_overlay(self.overlay.lock().update(params.settings));
        self.report_bad_settings().await;
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let paths = |folders: Vec<WorkspaceFolder>| {
            Vec::from_iter(folders.iter().filter_map(|f| path_of(f.uri.as_str())))
        };
        let (removed, mut roots) = (paths(params.event.removed), self.engine.roots());
        roots.retain(|root| !removed.contains(root));
        roots.extend(paths(params.event.added));
        self.engine.set_roots(roots);
    }

    async fn did_open(
        &self,
        DidOpenTextDocumentParams { text_document: document }: DidOpenTextDocumentParams,
    ) {
        self.engine.documents.open(document.uri.into(), document.version, &document.text);
    }

    // Handlers keep their order only until they first await, so the edit comes first.
    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let VersionedTextDocumentIdentifier { uri, version } = params.text_document;
        let edits = params
            .content_changes
            .into_iter()
            .map(|change| (change.range.and_then(convert), change.text));
        if self.engine.document_changed(uri.as_str(), version, edits) {
            self.show_conflicts(&uri).await;
        }
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.engine.document_saved(params.text_document.uri.as_str());
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        if self.engine.documents.close(params.text_document.uri.as_str()) {
            self.show_conflicts(&params.text_document.uri).await;
        }
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        Ok(Some(self.code_actions(params)))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        self.execute(params).await.map(|()| None)
    }
}
