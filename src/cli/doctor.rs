use serde_json::json;

use super::{
    context::CommandContext,
    output::{DIM, GOOD, Output, PLAIN, WARNING},
};
use crate::{
    config::ResolvedConfig,
    install::{doctor, doctor_check::Check},
    model::Result,
    sidecar::from_config,
};

pub async fn run(context: &CommandContext) -> Result<()> {
    let (resolved, config_error) = match context.load_config() {
        Ok(resolved) => (Some(resolved), None),
        Err(error) => (ResolvedConfig::load_or_last_valid(context.vars.clone()).ok(), Some(error)),
    };
    let integrations = resolved.iter().flat_map(|resolved| from_config::providers(resolved).integrations()).collect();
    let checks = doctor::run_checks(context, resolved.as_ref(), config_error, integrations).await?;
    let result = json!({ "healthy": checks.iter().all(|check| check.ok), "checks": checks });
    context.output.result(&result, || checks.iter().map(|check| render(context.output, check)).collect())
}

fn render(output: Output, check: &Check) -> String {
    let mark = if check.ok { output.paint(GOOD, "ok ") } else { output.paint(WARNING, "gap") };
    let mut text = format!("{mark}  {}\n", output.paint(PLAIN, &format!("{:<8} {}", check.name, check.detail)));
    for (label, line) in [("so:", check.loss), ("fix:", check.fix.as_deref())] {
        let Some(line) = line else { continue };
        text += &format!("{:14}{} {}\n", "", output.paint(DIM, label), output.paint(PLAIN, line));
    }
    text
}
