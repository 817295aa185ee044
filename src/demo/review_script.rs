//! The made-up work that waits for a review, and the correction that follows one. These files are really written.

use super::script::{ScriptStep, ScriptTool, TurnScript};

pub const PROJECT: &str = "billing";

pub const COMMITTED_FILES: [(&str, &str); 1] = [(
    "src/invoice.js",
    "import { taxRate } from \"./tax.js\";

export function subtotal(lines) {
  return lines.reduce((sum, line) => sum + line.price * line.quantity, 0);
}

export function total(invoice) {
  const net = subtotal(invoice.lines);
  return net + net * taxRate(invoice.country);
}
",
)];

const INVOICE_WITH_DISCOUNT: &str = "import { discountOf } from \"./discount.js\";
import { taxRate } from \"./tax.js\";

export function subtotal(lines) {
  return lines.reduce((sum, line) => sum + line.price * line.quantity, 0);
}

export function total(invoice) {
  const net = subtotal(invoice.lines) - discountOf(invoice.code);
  return net + net * taxRate(invoice.country);
}
";

const CORRECTED_INVOICE: &str = "import { discountOf } from \"./discount.js\";
import { taxRate } from \"./tax.js\";

export function subtotal(lines) {
  return lines.reduce((sum, line) => sum + line.price * line.quantity, 0);
}

export function total(invoice) {
  const net = Math.max(0, subtotal(invoice.lines) - discountOf(invoice.code));
  return net + net * taxRate(invoice.country);
}
";

const DISCOUNT: &str = "const AMOUNTS = new Map([
  [\"WELCOME\", 10],
  [\"LOYAL\", 25],
]);

export const discountOf = (code) => AMOUNTS.get(code) ?? 0;
";

pub const DISCOUNT_CODES: TurnScript = TurnScript {
    steps: &[
        ScriptStep { says: "", tool: ScriptTool::Write { file: "src/discount.js", content: DISCOUNT } },
        ScriptStep { says: "", tool: ScriptTool::Write { file: "src/invoice.js", content: INVOICE_WITH_DISCOUNT } },
    ],
    answer: "Invoices now take a discount code. Open **Changes**, tap a line to comment on it, and send me your review.",
};

pub const CORRECTION: TurnScript = TurnScript {
    steps: &[ScriptStep {
        says: "I have your review. I am made up, so I always make the same correction.",
        tool: ScriptTool::Write { file: "src/invoice.js", content: CORRECTED_INVOICE },
    }],
    answer: "A discount can no longer make the total negative. **Changes** has the new diff.",
};
