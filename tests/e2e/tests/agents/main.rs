//! The conformance suite: one set of cases, run with each provider's real CLI against the
//! scripted model. Where a provider lacks something, its case checks the notice or the refusal.

mod claude;
mod codex;
mod conversation;
mod failures;
mod manual;
mod options;
mod particulars;
mod review;
mod rig;
mod safety;
mod two_way;
mod warm;

/// Makes a module of tests for each provider.
macro_rules! suite {
    ($($provider:ident: $agent:literal $kind:ident,)*) => {$(
        mod $provider {
            cases!($agent $kind:
                conversation::works_then_resumes,
                conversation::attachments_stay_text,
                conversation::lost_session,
                failures::model_error,
                failures::bad_login,
                failures::cancel,
                failures::timeout,
                options::options_reach_the_agent,
                options::max_turns,
                options::sandbox,
                safety::default_changes_nothing,
                safety::plan_changes_nothing,
                safety::accept_edits_stays_in_the_folder,
                safety::disallowed_tools,
                safety::allowed_tools_yield_to_own_rules,
                safety::hooks_need_trust,
            );
            two_way_cases!($agent $kind);
        }
    )*};
}

macro_rules! two_way_cases {
    ($agent:literal Native) => {};
    ($agent:literal Sdk) => {
        cases!($agent Sdk: two_way::approvals, two_way::prepare_steer_and_follow_up,);
    };
}

macro_rules! cases {
    ($agent:literal $kind:ident: $($module:ident::$case:ident,)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $case() {
            let rig = crate::rig::Rig::new($agent, agentabi_ir::ProviderKind::$kind);
            crate::$module::$case(&rig).await;
            rig.registry.shutdown().await;
        }
    )*};
}

suite! {
    claude_native: "claude_code" Native,
    claude_sdk: "claude_code" Sdk,
    codex_native: "codex" Native,
    codex_sdk: "codex" Sdk,
    gemini_native: "gemini_cli" Native,
    gemini_sdk: "gemini_cli" Sdk,
    opencode_native: "opencode" Native,
    opencode_sdk: "opencode" Sdk,
    droid_native: "droid" Native,
    droid_sdk: "droid" Sdk,
    pi_native: "pi" Native,
    pi_sdk: "pi" Sdk,
    qwen_sdk: "qwen" Sdk,
}
