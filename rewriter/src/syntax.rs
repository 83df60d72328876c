//! C as nested runs of tokens. Patterns and code share this form, so matching compares like with like.

use pefacts_frontend::Kind;
use pefacts_frontend::tree::Run;
use smallvec::SmallVec;

/// A node's index in preorder.
pub(crate) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A name, a literal, or any other operand that brackets or nothing holds together.
    Atom,
    Parentheses,
    Call,
    Subscript,
    Member,
    Postfix,
    Prefix(Kind),
    Sizeof,
    Cast,
    Binary(Kind),
    Assign(Kind),
    Conditional,
    Comma,

    /// A function's definition, or all the statements of a pattern.
    Top,
    Block,
    Declaration,
    /// `name:`, `case 1:` or `default:`. In a block it is an item of its own.
    Label,
    /// A statement with its labels, where it is the body of another.
    Labeled,
    /// `expression;`.
    Effect,
    /// Any other statement, by its first token.
    Statement(Kind),
}

impl Form {
    pub fn is_expression(self) -> bool {
        use Form::*;
        !matches!(self, Top | Block | Declaration | Label | Labeled | Effect | Statement(_))
    }

    pub fn is_loop(self) -> bool {
        matches!(self, Form::Statement(Kind::While | Kind::Do | Kind::For))
    }

    /// Whether it is an assignment, `++` or `--`.
    pub fn assigns(self) -> bool {
        matches!(self, Form::Assign(_) | Form::Postfix | Form::Prefix(Kind::PlusPlus | Kind::MinusMinus))
    }
}

/// How tightly code holds together. Code needs brackets where a higher level than its own is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    /// Several statements, none, or a declaration.
    Statements,
    /// A statement that would take a following `else` for its own.
    OpenStatement,
    Statement,
    Comma,
    Assignment,
    Conditional,
    /// From 1 for `||` to 10 for `*`.
    Binary(u8),
    Cast,
    Unary,
    Postfix,
}

/// The precedence of a binary operator.
pub(crate) fn precedence(operator: Kind) -> Option<u8> {
    use Kind::*;
    Some(match operator {
        BarBar => 1,
        AndAnd => 2,
        Bar => 3,
        Caret => 4,
        Ampersand => 5,
        EqualEqual | NotEqual => 6,
        Less | Greater | LessEqual | GreaterEqual => 7,
        ShiftLeft | ShiftRight => 8,
        Plus | Minus => 9,
        Star | Slash | Percent => 10,
        _ => return None,
    })
}

pub(crate) fn is_assignment(operator: Kind) -> bool {
    (Kind::Assign as u8..=Kind::ShiftRightAssign as u8).contains(&(operator as u8))
}

pub(crate) struct Node<Meaning> {
    pub run: Run,
    pub form: Form,
    pub meaning: Meaning,
    /// The root is its own parent.
    pub parent: NodeId,
    /// The first node that is not within this one.
    pub end: NodeId,
}

/// What a node is made of, in order.
#[derive(Clone, Copy)]
pub(crate) enum Element {
    Token(u32),
    Child(NodeId),
}

pub(crate) struct Syntax<Meaning> {
    nodes: Vec<Node<Meaning>>,
}

impl<Meaning> std::ops::Index<NodeId> for Syntax<Meaning> {
    type Output = Node<Meaning>;

    fn index(&self, node: NodeId) -> &Node<Meaning> {
        &self.nodes[node]
    }
}

impl<Meaning> Syntax<Meaning> {
    /// Nests runs, of which the first holds all that count. An expression needs no form, since its tokens show it. Of
    /// equal runs the earlier is outside, and of equal expressions only the first is kept.
    pub fn new(mut runs: Vec<(Run, Option<Form>, Meaning)>, kind: impl Fn(u32) -> Kind) -> Self {
        let whole = runs[0].0;
        runs.retain(|(run, ..)| whole.start <= run.start && run.end <= whole.end);
        runs.sort_by_key(|(run, ..)| (run.start, std::cmp::Reverse(run.end)));
        let mut nodes: Vec<Node<Meaning>> = Vec::with_capacity(runs.len());
        let mut open: Vec<NodeId> = Vec::new();
        for (run, form, meaning) in runs {
            while let Some(closed) = open.pop_if(|last| *last > 0 && nodes[*last].run.end <= run.start) {
                nodes[closed].end = nodes.len();
            }
            let outer = open.last().map(|&outer| &nodes[outer]);
            if !outer.is_some_and(|outer| run.end > outer.run.end || run == outer.run && outer.form.is_expression()) {
                let parent = open.last().copied().unwrap_or(0);
                open.push(nodes.len());
                nodes.push(Node { run, form: form.unwrap_or(Form::Atom), meaning, parent, end: 0 });
            }
        }
        for unclosed in open {
            nodes[unclosed].end = nodes.len();
        }
        let mut syntax = Syntax { nodes };
        for node in 0..syntax.len() {
            if syntax[node].form == Form::Atom {
                syntax.nodes[node].form = syntax.classify(node, &kind);
            }
        }
        syntax
    }

    fn classify(&self, node: NodeId, kind: impl Fn(u32) -> Kind) -> Form {
        let run = self[node].run;
        let start = (run.start..run.end).find(|&token| kind(token) != Kind::Extension).unwrap_or(run.start);
        if let Some(left) = self.children(node).next().filter(|&left| self[left].run.start <= start) {
            return match kind(self[left].run.end) {
                _ if self[left].run.end == run.end => Form::Prefix(Kind::Extension),
                Kind::LeftParen => Form::Call,
                Kind::LeftBracket => Form::Subscript,
                Kind::Dot | Kind::Arrow => Form::Member,
                Kind::PlusPlus | Kind::MinusMinus => Form::Postfix,
                Kind::Question => Form::Conditional,
                operator if is_assignment(operator) => Form::Assign(operator),
                operator if precedence(operator).is_some() => Form::Binary(operator),
                _ => Form::Comma,
            };
        }
        let ends_in_operand = self.children(node).last().is_some_and(|last| self[last].run.end == run.end);
        match kind(start) {
            Kind::Sizeof | Kind::Alignof | Kind::GnuAlignof => Form::Sizeof,
            Kind::LeftParen if ends_in_operand => Form::Cast,
            Kind::Identifier if start + 1 < run.end && kind(start + 1) == Kind::LeftParen => Form::Call,
            operator if ends_in_operand => Form::Prefix(operator),
            _ => Form::Atom,
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The node and all within it.
    pub fn subtree(&self, node: NodeId) -> std::ops::Range<NodeId> {
        node..self[node].end
    }

    pub fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        self.siblings(node + 1..self[node].end)
    }

    /// The roots of whole subtrees that follow each other.
    pub fn siblings(&self, nodes: std::ops::Range<NodeId>) -> impl Iterator<Item = NodeId> + Clone {
        let within = move |node: NodeId| (node < nodes.end).then_some(node);
        std::iter::successors(within(nodes.start), move |&node| within(self[node].end))
    }

    /// The nodes around this one, innermost first.
    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| (node > 0).then(|| self[node].parent)).skip(1)
    }

    pub fn elements(&self, node: NodeId) -> SmallVec<[Element; 8]> {
        let (mut elements, mut token) = (SmallVec::new(), self[node].run.start);
        for child in self.children(node) {
            elements.extend((token..self[child].run.start).map(Element::Token));
            elements.push(Element::Child(child));
            token = self[child].run.end;
        }
        elements.extend((token..self[node].run.end).map(Element::Token));
        elements
    }

    /// The node within any parentheses.
    pub fn bare(&self, node: NodeId) -> NodeId {
        (node..).find(|&inner| self[inner].form != Form::Parentheses).unwrap_or(node)
    }

    /// The node with all the parentheses around it.
    pub fn parenthesized(&self, node: NodeId) -> NodeId {
        self.ancestors(node).take_while(|&outer| self[outer].form == Form::Parentheses).last().unwrap_or(node)
    }

    pub fn level(&self, node: NodeId) -> Level {
        match self[node].form {
            Form::Atom | Form::Parentheses | Form::Call | Form::Subscript | Form::Member | Form::Postfix => {
                Level::Postfix
            }
            Form::Prefix(_) | Form::Sizeof => Level::Unary,
            Form::Cast => Level::Cast,
            Form::Binary(operator) => Level::Binary(precedence(operator).unwrap_or(0)),
            Form::Conditional => Level::Conditional,
            Form::Assign(_) => Level::Assignment,
            Form::Comma => Level::Comma,
            Form::Top | Form::Declaration | Form::Label => Level::Statements,
            Form::Statement(Kind::If) if self.children(node).count() < 3 => Level::OpenStatement,
            Form::Statement(Kind::If | Kind::While | Kind::For | Kind::Switch) | Form::Labeled => {
                self.children(node).last().map_or(Level::Statement, |last| self.level(last).max(Level::OpenStatement))
            }
            Form::Block | Form::Effect | Form::Statement(_) => Level::Statement,
        }
    }

    /// The least level of what can stand in the node's place.
    pub fn needed_level(&self, node: NodeId) -> Level {
        let parent = self[node].parent;
        let (is_first, is_last) = (node == parent + 1, self[node].run.end == self[parent].run.end);
        match self[parent].form {
            Form::Top | Form::Block | Form::Atom if !self[node].form.is_expression() => Level::Statements,
            _ if !self[node].form.is_expression() => self.level(node).max(Level::OpenStatement),
            Form::Call | Form::Subscript | Form::Member | Form::Postfix
                if self[node].run.start == self[parent].run.start =>
            {
                Level::Postfix
            }
            Form::Prefix(Kind::PlusPlus | Kind::MinusMinus) | Form::Sizeof if is_last => Level::Unary,
            Form::Prefix(_) | Form::Cast if is_last => Level::Cast,
            Form::Binary(operator) => Level::Binary(precedence(operator).unwrap_or(0) + u8::from(!is_first)),
            Form::Assign(_) if is_first => Level::Unary,
            Form::Conditional if is_first => Level::Binary(1),
            Form::Conditional if is_last => Level::Conditional,
            Form::Label => Level::Conditional,
            Form::Parentheses | Form::Subscript | Form::Conditional | Form::Effect | Form::Statement(_) => Level::Comma,
            _ => Level::Assignment,
        }
    }
}
