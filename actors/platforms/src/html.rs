//! Extracts the content that only the HTML version of a message contains.

use html5gum::{StartTag, Token, Tokenizer};

pub struct Hyperlink {
    pub url: String,
    pub label: String,
}

pub fn extract_links(html: &str) -> Vec<Hyperlink> {
    let link = |(tag, label)| Some(Hyperlink { url: get_attribute(&tag, "href")?, label });
    find_elements(html, |tag| tag.name == b"a").into_iter().filter_map(link).collect()
}

/// Returns the text of each element whose `itemtype` ends with `type_suffix`.
pub fn extract_item_texts(html: &str, type_suffix: &str) -> Vec<String> {
    let found = find_elements(html, |tag| {
        get_attribute(tag, "itemtype").is_some_and(|item_type| item_type.ends_with(type_suffix))
    });
    found.into_iter().map(|(_, text)| text).filter(|text| !text.is_empty()).collect()
}

fn get_attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(tag.attributes.get(name.as_bytes())?).into_owned())
}

/// Returns the outermost elements that match `predicate`, each with its text.
fn find_elements(html: &str, predicate: impl Fn(&StartTag<()>) -> bool) -> Vec<(StartTag<()>, String)> {
    let mut tokens = Tokenizer::new(html).map(|Ok(token)| token);
    let mut found = Vec::new();
    while let Some(token) = tokens.next() {
        if let Token::StartTag(tag) = token
            && predicate(&tag)
        {
            let text = read_element_text(&tag, &mut tokens);
            found.push((tag, text));
        }
    }
    found
}

fn read_element_text(element: &StartTag<()>, tokens: impl Iterator<Item = Token>) -> String {
    let mut content = String::new();
    let mut depth = 0usize;
    for token in tokens {
        match token {
            Token::String(text) => content += String::from_utf8_lossy(&text).trim_matches(['\r', '\n']),
            Token::StartTag(tag) if tag.name == element.name => depth += 1,
            Token::StartTag(tag) if tag.name == b"br" => content.push('\n'),
            Token::EndTag(tag) if tag.name == element.name && depth == 0 => break,
            Token::EndTag(tag) => {
                depth -= usize::from(tag.name == element.name);
                if matches!(tag.name.as_slice(), b"p" | b"div" | b"li" | b"tr") {
                    content.push('\n');
                }
            }
            _ => {}
        }
    }
    content.replace('\u{a0}', " ").trim().to_owned()
}
