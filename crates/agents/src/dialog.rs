//! An agent's questions, and the keys that give a person's answers to them.

use errand_api::Question;
use serde_json::Value;

/// More than a dialog can show.
const MOST: usize = 16;
const TEXT_CHARS: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stroke {
    /// As `errand keys` names it.
    Key(String),
    Text(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// Counted from 0.
    Choice(usize),
    Text(String),
}

impl Reply {
    /// A choice's own words win over its number, as choices can be numbers.
    pub fn new(question: &Question, answer: &str) -> Self {
        let (choices, answer) = (&question.choices, answer.trim());
        let named = choices.iter().position(|choice| choice == answer);
        let named = named.or_else(|| choices.iter().position(|choice| choice.to_lowercase() == answer.to_lowercase()));
        let are_words = choices.iter().all(|choice| !choice.starts_with(|c: char| c.is_ascii_digit()));
        let numbered = answer.parse::<usize>().ok().filter(|number| are_words && (1..=choices.len()).contains(number));
        named.or(numbered.map(|number| number - 1)).map_or_else(|| Self::Text(answer.into()), Self::Choice)
    }

    pub fn words<'a>(&'a self, question: &'a Question) -> &'a str {
        match self {
            Self::Choice(index) => &question.choices[*index],
            Self::Text(text) => text,
        }
    }
}

pub(crate) fn key(name: impl ToString) -> Stroke {
    Stroke::Key(name.to_string())
}

/// For a dialog where a number takes a choice, and several questions end with a page to confirm them.
/// `own` gives the strokes for a reply in the person's own words.
pub(crate) fn numbered(
    replies: &[(&Question, Reply)],
    own: impl Fn(&Question, Stroke) -> Vec<Stroke>,
) -> Option<Vec<Stroke>> {
    let mut strokes = Vec::new();
    for (question, reply) in replies {
        match reply {
            _ if question.multiple || question.choices.len() > 8 => return None,
            Reply::Choice(index) => strokes.push(key(index + 1)),
            Reply::Text(text) => strokes.extend(own(question, Stroke::Text(text.clone()))),
        }
    }
    strokes.extend((replies.len() > 1).then(|| key("Enter")));
    Some(strokes)
}

/// Reads the input of a tool that asks. The agents agree on all of it but a few names.
pub(crate) fn questions(input: &Value) -> Vec<Question> {
    let text = |value: &Value| Some(value.as_str()?.chars().take(TEXT_CHARS).collect::<String>());
    let question = |asked: &Value| {
        let options = asked["options"].as_array().into_iter().flatten().take(MOST);
        let choices = match asked["type"].as_str() {
            Some("yesno") => vec!["Yes".into(), "No".into()],
            _ => options.filter_map(|option| text(option).or_else(|| text(&option["label"]))).collect(),
        };
        let multiple = asked["multiSelect"] == true || asked["multiple"] == true;
        Some(Question { text: text(&asked["question"]).or_else(|| text(&asked["title"]))?, choices, multiple })
    };
    input["questions"].as_array().into_iter().flatten().take(MOST).filter_map(question).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_a_choice_only_when_it_can_mean_nothing_else() {
        let reply = |choices: [&str; 2], answer| {
            Reply::new(
                &Question { text: "?".into(), choices: choices.map(String::from).into(), multiple: false },
                answer,
            )
        };
        assert_eq!(reply(["Red", "Écru"], " écru\n"), Reply::Choice(1));
        assert_eq!(reply(["Red", "Blue"], "2"), Reply::Choice(1));
        assert_eq!(reply(["Red", "Blue"], "3"), Reply::Text("3".into()));
        assert_eq!(reply(["2", "1"], "1"), Reply::Choice(1));
        assert_eq!(reply(["4 threads", "8 threads"], "2"), Reply::Text("2".into()));
    }
}
