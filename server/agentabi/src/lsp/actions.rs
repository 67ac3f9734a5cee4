//! Code actions, and running them for an editor that has no client of ours.

use super::{
    convert,
    editor::{LspEditor, SOURCE},
    runs::Reporter,
    server::Server,
    transport::Link,
};
use agentabi_engine::{ConflictFix, Editor, Engine};
use agentabi_ir::{
    Answer,
    api::{AnswerParams, Ask, Draft, RunParams, RunView, Token, Tokens},
};
use serde_json::{Value, json};
use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};
use tower_lsp::{jsonrpc, lsp_types::*};

/// The client's own command, which opens its prompt box.
const COMPOSE: &str = "agentabi.compose";
const RUN: &str = "agentabi.server.run";
const KEEP_MINE: &str = "agentabi.server.keepMine";
pub const COMMANDS: [&str; 2] = [RUN, KEEP_MINE];

fn action(title: &str, kind: CodeActionKind, command: &str, argument: Value) -> CodeAction {
    let command = Command::new(title.to_owned(), command.to_owned(), Some(vec![argument]));
    CodeAction {
        title: title.to_owned(),
        kind: Some(kind),
        command: Some(command),
        ..CodeAction::default()
    }
}

fn conflict_actions(
    uri: &Url,
    ConflictFix { range, text }: ConflictFix,
) -> Option<[CodeAction; 2]> {
    let edit =
        WorkspaceEdit::new([(uri.clone(), vec![TextEdit::new(convert(range)?, text)])].into());
    // Either way the conflict is settled, which the command reports.
    let settle =
        |title| action(title, CodeActionKind::QUICKFIX, KEEP_MINE, json!([uri, range.start.line]));
    Some([
        CodeAction { edit: Some(edit), ..settle("Use the agent's version") },
        settle("Keep my version"),
    ])
}

impl Server {
    pub fn code_actions(
        &self,
        CodeActionParams { text_document, range, context, .. }: CodeActionParams,
    ) -> CodeActionResponse {
        let (uri, range) = (text_document.uri, convert(range).unwrap_or_default());
        let conflicts = self.engine.documents.conflicts_at(uri.as_str(), range);
        let mut actions: Vec<_> =
            conflicts.into_iter().filter_map(|fix| conflict_actions(&uri, fix)).flatten().collect();

        let has_client = self.editor.features().is_some();
        let others = context
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.source.as_deref() != Some(SOURCE));
        for offered in self.engine.actions(
            uri.as_str(),
            range,
            others.filter_map(convert).collect(),
            has_client,
        ) {
            let kind = if offered.is_fix {
                CodeActionKind::QUICKFIX
            } else {
                CodeActionKind::new("refactor.agentabi")
            };
            actions.push(action(
                &offered.title,
                kind,
                if has_client { COMPOSE } else { RUN },
                json!(offered.draft),
            ));
        }
        let is_wanted = |kind: &CodeActionKind| {
            let covers = |wanted: &CodeActionKind| kind.as_str().starts_with(wanted.as_str());
            context.only.as_ref().is_none_or(|only| only.iter().any(covers))
        };
        actions
            .into_iter()
            .filter(|action| action.kind.as_ref().is_some_and(is_wanted))
            .map(Into::into)
            .collect()
    }

    /// Returns at once, as some editors block on a command and others time it out.
    pub async fn execute(
        &self,
        ExecuteCommandParams { command, arguments, .. }: ExecuteCommandParams,
    ) -> jsonrpc::Result<()> {
        let malformed = || {
            jsonrpc::Error::invalid_params(format!(
                "`{command}` takes the argument that its code action gave."
            ))
        };
        let argument = arguments.first().ok_or_else(malformed)?;
        match command.as_str() {
            RUN => {
                let Draft { params, .. } = convert(argument).ok_or_else(malformed)?;
                tokio::spawn(run_unattended(
                    Arc::clone(&self.engine),
                    Arc::clone(&self.editor),
                    self.link.clone(),
                    params,
                ));
            }
            KEEP_MINE => {
                let (uri, line): (String, u32) = convert(argument).ok_or_else(malformed)?;
                self.engine.documents.dismiss_conflict(&uri, line);
                let ranges = self.engine.documents.conflict_ranges(&uri);
                self.editor.show_conflicts(uri, ranges).await;
            }
            _ => return Err(malformed()),
        }
        Ok(())
    }
}

/// Standard progress while it runs, approvals as messages, and the answer as a Markdown file.
fn run_unattended(
    engine: Arc<Engine>,
    editor: Arc<LspEditor>,
    link: Link,
    params: RunParams,
) -> impl Future<Output = ()> {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    let token = format!("agentabi/{}", STARTED.fetch_add(1, Ordering::Relaxed));
    let run = engine.start_action(params, editor.can_choose());
    async move {
        let stop = link.stop_of(&json!({"workDoneToken": token}));
        let work_done_token =
            editor.create_progress(token.clone()).await.then_some(Token::Text(token));
        let (id, mut asked) = (run.id().to_owned(), HashSet::new());
        let ask_new = |view: &RunView| {
            for ask in view.asks.iter().filter(|ask| asked.insert(ask.request_id.clone())) {
                tokio::spawn(ask_in_message(
                    Arc::clone(&engine),
                    Arc::clone(&editor),
                    id.clone(),
                    ask.clone(),
                ));
            }
        };
        let reporter = Reporter::new(link, Tokens { work_done_token, partial_result_token: None });
        let result = reporter.follow(run, &stop.token, ask_new).await;
        match engine.write_answer(result).await {
            Ok(path) => editor.show_file(&path).await,
            Err(failure) => editor.tell(MessageType::ERROR, &failure.message).await,
        }
    }
}

async fn ask_in_message(engine: Arc<Engine>, editor: Arc<LspEditor>, run: String, ask: Ask) {
    let questions = ask.questions.iter().map(|question| question.question.as_str());
    let about: Vec<_> = std::iter::once(ask.text.as_str()).chain(questions).collect();
    let question = format!("{} in {}:\n{}", ask.title, ask.folder, about.join("\n"));
    let chosen = editor
        .choose(question, ask.choices.iter().map(|choice| choice.label.clone()).collect())
        .await;
    let choice = chosen.map(|index| ask.choices[index].choice);
    // The request may have been withdrawn while the message was open.
    let _ = engine
        .answer(AnswerParams {
            run,
            answer: Answer { request_id: ask.request_id, choice, ..Answer::default() },
        })
        .await;
}
