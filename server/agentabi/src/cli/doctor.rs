//! `agentabi doctor`.

use super::{FAILED, engine, say};
use agentabi_engine::{config, describe_account};
use agentabi_ir::text::wire_name;
use serde_json::json;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Have the editors ask again whether a subscription or an API key pays
    #[arg(long)]
    forget_payer: bool,
}

impl Arguments {
    /// Fails if no agent can run.
    pub async fn execute(self) -> anyhow::Result<u8> {
        let engine = engine()?;
        if self.forget_payer {
            engine.forget_payer_choices().await?;
        }
        let agents = engine.examine().await?;
        engine.shutdown().await;
        let code = if agents.iter().any(|(agent, _)| agent.available) { 0 } else { FAILED };
        if self.json {
            let with_account = |(agent, account)| {
                let mut agent = json!(agent);
                agent["account"] = json!(account);
                agent
            };
            say(format_args!(
                "{:#}",
                json!({"agents": Vec::from_iter(agents.into_iter().map(with_account))})
            ))?;
            return Ok(code);
        }
        say(format_args!(
            "agentabi {}, config file {}",
            env!("CARGO_PKG_VERSION"),
            config::config_file().display()
        ))?;
        for (agent, account) in agents {
            say(format_args!(
                "\n{} {} ({})",
                if agent.available { '✓' } else { '✗' },
                agent.title,
                agent.id
            ))?;
            let providers: Vec<_> =
                agent.providers.iter().map(|provider| wire_name(provider.kind)).collect();
            let warning = |key| format!("{key} is set, and is billed in place of the subscription");
            let facts = [
                ("path", agent.path),
                ("version", agent.version),
                ("providers", agent.available.then(|| providers.join(", "))),
                ("account", agent.available.then(|| describe_account(&account))),
                ("warning", account.overriding_key.as_ref().map(warning)),
                ("problem", agent.problem),
            ];
            for (name, fact) in facts {
                fact.map(|fact| say(format_args!("  {name:<10} {fact}"))).transpose()?;
            }
        }
        Ok(code)
    }
}
