//! Markdown as a tree, so that the page builds elements and never parses HTML.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::MarkdownNode;

/// Deeper elements are flattened into their parent: serialising and drawing a tree both recurse.
const MAX_DEPTH: usize = 16;

fn element(tag: &str, children: Vec<MarkdownNode>) -> MarkdownNode {
    MarkdownNode::Element { tag: tag.to_owned(), children, href: None, start: None }
}

fn start_element(tag: Tag, is_in_head: bool) -> MarkdownNode {
    let name = match &tag {
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "heading",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::List(Some(first)) => {
            return MarkdownNode::Element {
                tag: "ol".to_owned(),
                children: Vec::new(),
                href: None,
                start: Some(*first),
            };
        }
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell if is_in_head => "th",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        Tag::Link { dest_url, .. } if dest_url.starts_with("https://") || dest_url.starts_with("http://") => {
            return MarkdownNode::Element {
                tag: "a".to_owned(),
                children: Vec::new(),
                href: Some(dest_url.to_string()),
                start: None,
            };
        }
        _ => "span",
    };
    element(name, Vec::new())
}

pub fn parse(text: &str) -> Vec<MarkdownNode> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut root = Vec::new();
    let mut stack = Vec::new();
    let mut flattened = 0;
    let mut is_in_head = false;
    let mut open_images = 0;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        let node = match event {
            // An image would be fetched, so its source is shown instead.
            Event::Start(Tag::Image { .. }) => {
                open_images += 1;
                if open_images > 1 {
                    continue;
                }
                MarkdownNode::Text(text[range].to_owned())
            }
            Event::End(TagEnd::Image) => {
                open_images -= 1;
                continue;
            }
            _ if open_images > 0 => continue,
            Event::Start(_) if stack.len() == MAX_DEPTH => {
                flattened += 1;
                continue;
            }
            Event::Start(tag) => {
                is_in_head = tag == Tag::TableHead || (is_in_head && tag != Tag::TableRow);
                stack.push(start_element(tag, is_in_head));
                continue;
            }
            Event::End(_) if flattened > 0 => {
                flattened -= 1;
                continue;
            }
            Event::End(_) => match stack.pop() {
                Some(node) => node,
                None => continue,
            },
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => MarkdownNode::Text(text.into_string()),
            Event::Code(code) => element("code", vec![MarkdownNode::Text(code.into_string())]),
            Event::SoftBreak | Event::HardBreak => element("br", Vec::new()),
            Event::Rule => element("hr", Vec::new()),
            Event::TaskListMarker(is_done) => MarkdownNode::Text(if is_done { "☑ " } else { "☐ " }.to_owned()),
            _ => MarkdownNode::Text(text[range].to_owned()),
        };
        match stack.last_mut() {
            Some(MarkdownNode::Element { children, .. }) => children.push(node),
            _ => root.push(node),
        }
    }
    root
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn html_images_and_odd_links_stay_text() {
        let tree = json!(parse("<b>a</b> ![x *y*](http://h/i.png) [j](javascript:1) [k](https://h) **s**"));
        let expected = json!([{ "tag": "p", "children": [
            "<b>", "a", "</b>", " ", "![x *y*](http://h/i.png)", " ", { "tag": "span", "children": ["j"] }, " ",
            { "tag": "a", "children": ["k"], "href": "https://h" }, " ", { "tag": "strong", "children": ["s"] },
        ] }]);
        assert_eq!(tree, expected);
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let tree = serde_json::to_string(&parse(&format!("{} deep", ">".repeat(5000)))).unwrap();
        assert_eq!(tree.matches("blockquote").count(), MAX_DEPTH);
        assert!(tree.contains("deep"));
    }
}
