//! C expressions as text that knows its precedence and its type.

use crate::{BinaryOp, TypeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Assignment,
    Conditional,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Comparison,
    Shift,
    Additive,
    Multiplicative,
    Unary,
    Postfix,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub text: String,
    pub precedence: Precedence,
    /// The type that the C compiler gives the text, which need not be that of the value that it stands for.
    pub ty: TypeId,
    /// Set if it is known not to be negative, and to fit in this many bits.
    pub magnitude: Option<u32>,
    /// It is a number of type `int`, which a suffix can give another type.
    pub takes_suffix: bool,
}

impl Expr {
    pub fn new(text: String, precedence: Precedence, ty: TypeId) -> Expr {
        Expr { text, precedence, ty, magnitude: None, takes_suffix: false }
    }

    pub fn atom(text: impl Into<String>, ty: TypeId) -> Expr {
        Expr::new(text.into(), Precedence::Postfix, ty)
    }

    /// An `int` that is 0 or 1.
    pub fn boolean(text: String, precedence: Precedence) -> Expr {
        Expr { magnitude: Some(1), ..Expr::new(text, precedence, TypeId::INT) }
    }

    pub fn is_boolean(&self) -> bool {
        self.magnitude.is_some_and(|bits| bits <= 1)
    }

    /// The text, in parentheses if it binds less tightly than `least`.
    pub fn at(&self, least: Precedence) -> String {
        if self.precedence < least { format!("({})", self.text) } else { self.text.clone() }
    }

    pub fn prefix(&self, operator: &str, ty: TypeId) -> Expr {
        let would_fuse = operator.ends_with(['-', '+', '&']) && self.text.starts_with(&operator[operator.len() - 1..]);
        let operand = self.at(if would_fuse { Precedence::Postfix } else { Precedence::Unary });
        Expr::new(format!("{operator}{operand}"), Precedence::Unary, ty)
    }

    pub fn postfix(&self, suffix: &str, ty: TypeId) -> Expr {
        Expr::atom(self.at(Precedence::Postfix) + suffix, ty)
    }

    /// Bitwise operators get all the parentheses that `-Wparentheses` and readers want.
    pub fn binary(&self, op: BinaryOp, right: &Expr, ty: TypeId) -> Expr {
        let (own, right_least) = match op {
            BinaryOp::Add | BinaryOp::Subtract => (Precedence::Additive, Precedence::Multiplicative),
            BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::Remainder => {
                (Precedence::Multiplicative, Precedence::Unary)
            }
            BinaryOp::And => (Precedence::BitAnd, Precedence::Unary),
            BinaryOp::Or => (Precedence::BitOr, Precedence::Unary),
            BinaryOp::Xor => (Precedence::BitXor, Precedence::Unary),
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => (Precedence::Shift, Precedence::Unary),
        };
        let left = match own {
            Precedence::Additive | Precedence::Multiplicative => self.at(own),
            _ if self.precedence == own => self.text.clone(),
            _ => self.left_of_test(Precedence::Unary),
        };
        Expr::new(format!("{left} {} {}", op.symbol(), right.at(right_least)), own, ty)
    }

    pub fn compare(&self, operator: &str, right: &Expr) -> Expr {
        let text = format!("{} {operator} {}", self.left_of_test(Precedence::Shift), right.at(Precedence::Shift));
        Expr::boolean(text, Precedence::Comparison)
    }

    /// Compilers take `!a == b` and `!a & b` for mistakes.
    fn left_of_test(&self, least: Precedence) -> String {
        self.at(if self.text.starts_with('!') { Precedence::Postfix } else { least })
    }

    /// 1 if it is not zero, else 0.
    pub fn truth(self) -> Expr {
        if self.is_boolean() { self } else { self.compare("!=", &Expr::atom("0", TypeId::INT)) }
    }

    fn logical(&self, operator: Precedence, right: &Expr) -> Expr {
        let side = |it: &Expr| it.at(if it.precedence == operator { operator } else { Precedence::Comparison });
        let symbol = if operator == Precedence::And { "&&" } else { "||" };
        Expr::boolean(format!("{} {symbol} {}", side(self), side(right)), operator)
    }
}

/// A test in both its senses, so that turning a branch round needs no `!( )`.
#[derive(Clone, Debug)]
pub struct Condition {
    pub holds: Expr,
    pub fails: Expr,
}

impl Condition {
    pub fn not_zero(value: Expr) -> Condition {
        // Compilers warn of these operators where a truth value is wanted.
        let is_suspect =
            matches!(value.precedence, Precedence::Conditional | Precedence::Shift | Precedence::Multiplicative);
        if is_suspect {
            let zero = Expr::atom("0", TypeId::INT);
            return Condition { holds: value.compare("!=", &zero), fails: value.compare("==", &zero) };
        }
        Condition { fails: Expr { magnitude: Some(1), ..value.prefix("!", TypeId::INT) }, holds: value }
    }

    pub fn negated_if(self, is_negated: bool) -> Condition {
        if is_negated { Condition { holds: self.fails, fails: self.holds } } else { self }
    }

    pub fn and(&self, other: &Condition) -> Condition {
        let holds = self.holds.logical(Precedence::And, &other.holds);
        Condition { holds, fails: self.fails.logical(Precedence::Or, &other.fails) }
    }

    pub fn or(self, other: Condition) -> Condition {
        self.negated_if(true).and(&other.negated_if(true)).negated_if(true)
    }

    pub fn expecting(self, expected: Option<bool>) -> Condition {
        let Some(expected) = expected else { return self };
        let hint = |test: Expr, expected: bool| {
            let text = format!("__builtin_expect({}, {})", test.truth().text, u8::from(expected));
            Expr { ty: TypeId::LONG, ..Expr::boolean(text, Precedence::Postfix) }
        };
        Condition { holds: hint(self.holds, expected), fails: hint(self.fails, !expected) }
    }
}
