//! Streams runs to the editor as `$/progress`.

use super::{
    requests::{decode, error},
    server::Server,
    transport::Link,
};
use agentabi_engine::{RunHandle, TaskStep, wording};
use agentabi_ir::{
    RunResult,
    api::{Progress, RoundResult, RunView, Tokens, method},
};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tokio_util::sync::CancellationToken;
use tower_lsp::jsonrpc;

impl Server {
    pub async fn run(&self, mut params: Value) -> jsonrpc::Result<Value> {
        let (stop, responder) = (self.link.stop_of(&params), self.link.responder(&mut params));
        let params = decode::<method::Run>(params)?;
        let reporter = Reporter::new(self.link.clone(), params.tokens.clone());
        let result = reporter.follow(self.engine.start(params), &stop.token, |_| {}).await;
        Ok(responder.send::<method::Run>(result))
    }

    pub async fn round(&self, mut params: Value) -> jsonrpc::Result<Value> {
        let (stop, responder) = (self.link.stop_of(&params), self.link.responder(&mut params));
        let params = decode::<method::Round>(params)?;
        let mut reporter = Reporter::new(self.link.clone(), params.tokens.clone());
        let mut round = self.engine.start_round(params, &stop.token).await.map_err(error)?;
        let mut results = BTreeMap::new();
        while let Some((task, step)) = round.next().await {
            match step {
                TaskStep::Progress(progress) => reporter.send(*progress).await,
                TaskStep::Result(result) => _ = results.insert(task, *result),
            }
        }
        reporter.end().await;
        let results = results.into_values().collect();
        Ok(responder.send::<method::Round>(RoundResult { round: round.round, results }))
    }
}

/// Sends progress on a request's two tokens.
pub struct Reporter {
    link: Link,
    tokens: Tokens,
    /// The last work-done message, once that progress has begun.
    message: Option<String>,
}

impl Reporter {
    pub fn new(link: Link, tokens: Tokens) -> Self {
        Self { link, tokens, message: None }
    }

    pub async fn follow(
        mut self,
        mut run: RunHandle,
        stop: &CancellationToken,
        mut on_view: impl FnMut(&RunView),
    ) -> RunResult {
        let _cancelling = run.cancel_on(stop.clone());
        while let Some(progress) = run.next().await {
            progress.view.iter().for_each(&mut on_view);
            self.send(progress).await;
        }
        self.end().await;
        run.result().await
    }

    pub async fn send(&mut self, progress: Progress) {
        if let Some(token) = &self.tokens.partial_result_token {
            self.link.progress(token, &progress).await;
        }
        let Some(view) = progress.view else { return };
        let message = wording::dotted([Some(&view.status_text), view.activity.as_ref()]);
        let value = match self.message.replace(message.clone()) {
            None => {
                json!({"kind": "begin", "title": "agentabi", "cancellable": true, "message": message})
            }
            Some(last) if last != message => json!({"kind": "report", "message": message}),
            Some(_) => return,
        };
        self.work_done(value).await;
    }

    pub async fn end(self) {
        if let Some(message) = &self.message {
            self.work_done(json!({"kind": "end", "message": message})).await;
        }
    }

    async fn work_done(&self, value: Value) {
        if let Some(token) = &self.tokens.work_done_token {
            self.link.progress(token, &value).await;
        }
    }
}
