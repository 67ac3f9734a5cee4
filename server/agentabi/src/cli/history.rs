//! `agentabi history`.

use super::{engine, say, task_options::one_of, tell};
use agentabi_ir::api::{
    ConversationRef, ConversationsParams, Empty, ExportFormat, ExportParams, RenameParams,
};
use serde_json::json;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Args)]
struct List {
    /// List only the conversations that hold this text
    query: Option<String>,
    /// Those of every project
    #[arg(long)]
    all: bool,
    /// At most this many [default: 100]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List or search this project's conversations, newest first (the default)
    #[command(visible_alias = "search")]
    List(List),
    /// Print a conversation
    #[command(visible_alias = "export")]
    Show {
        conversation: String,
        #[arg(long, default_value = "markdown", value_parser = one_of(&[ExportFormat::Markdown, ExportFormat::Jsonl]))]
        format: ExportFormat,
    },
    /// Give a conversation a title
    Rename { conversation: String, title: String },
    /// Delete a conversation
    Delete { conversation: String },
    /// Print the brief that another agent would get
    Brief { conversation: String },
    /// Print tokens and cost by agent and day
    Usage {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Arguments {
    pub async fn execute(self) -> anyhow::Result<u8> {
        let engine = engine()?;
        match self.command.unwrap_or(Command::List(self.list)) {
            Command::List(List { query, all, limit, json }) => {
                let found = engine.conversations(ConversationsParams { query, limit, all }).await?;
                if json {
                    say(json!(found))?;
                } else if found.conversations.is_empty() {
                    tell(if all {
                        "No conversations."
                    } else {
                        "No conversations in this project. --all looks in every project."
                    });
                }
                for summary in found.conversations.iter().filter(|_| !json) {
                    say(format_args!(
                        "{}  {}  ({})",
                        summary.conversation, summary.title, summary.description
                    ))?;
                }
            }
            Command::Show { conversation, format } => {
                say(engine.export(ExportParams { conversation, format }).await?.text)?
            }
            Command::Rename { conversation, title } => {
                engine.rename(RenameParams { conversation, title }).await?;
            }
            Command::Delete { conversation } => {
                engine.delete(ConversationRef { conversation }).await?;
            }
            Command::Brief { conversation } => say(engine.brief(&conversation).await?)?,
            Command::Usage { json: true } => say(json!(engine.usage(Empty {}).await?.rows))?,
            Command::Usage { json: false } => say(engine.usage(Empty {}).await?.text)?,
        }
        Ok(0)
    }
}
