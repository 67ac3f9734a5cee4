//! The engine's requests about stored conversations.

use super::{Record, brief, export};
use crate::{Engine, wording};
use agentabi_ir::{ErrorKind, Failure, api::*, text::one_line};

const DEFAULT_LIMIT: u32 = 100;

pub(crate) fn unknown_conversation(id: &str) -> Failure {
    Failure::invalid(format!(
        "There is no conversation `{id}`. The history lists those that are stored."
    ))
}

impl Engine {
    pub async fn conversations(
        &self,
        params: ConversationsParams,
    ) -> Result<ConversationsResult, Failure> {
        self.close_abandoned_runs().await;
        let roots = (!params.all).then(|| self.roots());
        let (query, limit) =
            (params.query.unwrap_or_default(), params.limit.unwrap_or(DEFAULT_LIMIT));
        let mut conversations = self
            .history
            .with(move |store| store.list(roots.as_deref(), &query, limit as usize))
            .await?;
        let agents = self.registry.agents();
        for summary in &mut conversations {
            let title =
                agents.iter().find(|agent| agent.id == summary.agent).map(|agent| &agent.title);
            let agent = title.or(Some(&summary.agent)).filter(|name| !name.is_empty());
            summary.description = wording::dotted([
                agent,
                Some(&wording::moment(summary.updated)),
                Some(&summary.description),
            ]);
        }
        Ok(ConversationsResult { conversations })
    }

    pub async fn conversation(
        &self,
        ConversationParams { conversation, drawn_only }: ConversationParams,
    ) -> Result<ConversationResult, Failure> {
        let (title, records) = self.records(&conversation).await?;
        let shown = if drawn_only { Record::drawn } else { Record::whole };
        let runs = crate::blocking(move || records.into_iter().map(shown).collect()).await;
        Ok(ConversationResult { conversation, title, runs })
    }

    pub async fn rename(
        &self,
        RenameParams { conversation, title }: RenameParams,
    ) -> Result<Empty, Failure> {
        let title = one_line(&title, 200);
        if title.is_empty() {
            return Err(Failure::invalid("The title is empty. Give it a few words."));
        }
        let missing = unknown_conversation(&conversation);
        let found = self.history.with(move |store| store.rename(&conversation, &title)).await?;
        found.then_some(Empty {}).ok_or(missing)
    }

    pub async fn delete(
        &self,
        ConversationRef { conversation }: ConversationRef,
    ) -> Result<Empty, Failure> {
        let id = conversation.clone();
        let latest = self.history.with(move |store| store.latest(&id)).await?;
        if self.runs.is_busy(&conversation)
            || latest.is_some_and(|latest| latest.is_running_elsewhere)
        {
            return Err(Failure::new(
                ErrorKind::Busy,
                "This conversation is still running. Cancel its run, then delete it.",
            ));
        }
        self.runs.forget(&conversation);
        self.forget_in_rounds(conversation.clone()).await;
        let missing = unknown_conversation(&conversation);
        let found = self.history.with(move |store| store.delete(&conversation)).await?;
        found.then_some(Empty {}).ok_or(missing)
    }

    pub async fn export(&self, params: ExportParams) -> Result<Document, Failure> {
        let (title, records) = self.records(&params.conversation).await?;
        let (text, language) = match params.format {
            ExportFormat::Markdown => (export::markdown(&title, records), "markdown"),
            ExportFormat::Jsonl => (export::json_lines(&records), "jsonl"),
        };
        Ok(Document { title, text, language: language.into(), path: None })
    }

    pub async fn usage(&self, _: Empty) -> Result<UsageResult, Failure> {
        let rows = self.history.with(|store| store.usage()).await?;
        Ok(UsageResult { text: export::usage_table(&rows), rows })
    }

    pub async fn handoff(&self, params: ConversationRef) -> Result<HandoffResult, Failure> {
        self.refresh_settings()?;
        let (_, records) = self.records(&params.conversation).await?;
        let last = records.last().map(|record| &record.opening);
        let mut agents = self.agent_choices(last.map(|opening| opening.working_dir.clone())).await;
        agents.retain(|agent| last.is_none_or(|opening| opening.agent != agent.id));
        Ok(HandoffResult { brief: brief(&records), agents })
    }

    pub async fn brief(&self, conversation: &str) -> Result<String, Failure> {
        Ok(brief(&self.records(conversation).await?.1))
    }

    pub(crate) async fn records(
        &self,
        conversation: &str,
    ) -> Result<(String, Vec<Record>), Failure> {
        self.close_abandoned_runs().await;
        let id = conversation.to_owned();
        let found = self.history.with(move |store| store.conversation(&id)).await?;
        found.ok_or_else(|| unknown_conversation(conversation))
    }

    /// A history that cannot be written can still be read, so a failure here is only logged.
    async fn close_abandoned_runs(&self) {
        match self.history.with(|store| store.close_abandoned()).await {
            Ok(closed) => {
                for run in closed {
                    self.refresh_digests(run).await;
                }
            }
            Err(failure) => {
                tracing::warn!(%failure, "interrupted runs were not closed");
            }
        }
    }
}
