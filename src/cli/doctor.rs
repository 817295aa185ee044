use serde_json::json;

use super::{
    context::Context,
    output::{DIM, GOOD, Output, PLAIN, WARNING},
};
use crate::{
    install::doctor::{self, Check},
    model::Result,
    sidecar::parts,
};

pub async fn run(context: &Context) -> Result<()> {
    let resolved = context.setting()?;
    let checks = doctor::checks(context, &resolved, parts::providers(&resolved).integrations()).await?;
    let result = json!({ "healthy": checks.iter().all(|check| check.ok), "checks": checks });
    context.output.result(&result, || checks.iter().map(|check| render(context.output, check)).collect())
}

fn render(output: Output, check: &Check) -> String {
    let mark = if check.ok { output.paint(GOOD, "ok ") } else { output.paint(WARNING, "gap") };
    let mut text = format!("{mark}  {}\n", output.paint(PLAIN, &format!("{:<8} {}", check.name, check.detail)));
    if let Some(fix) = &check.fix {
        text += &format!("{:14}{} {}\n", "", output.paint(DIM, "fix:"), output.paint(PLAIN, fix));
    }
    text
}
