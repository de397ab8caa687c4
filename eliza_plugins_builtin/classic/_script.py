"""Everything that the classic model listens for and says."""

import re

from attrs import frozen

DIRECT = 80
"""From this rank up a rule is the only right answer, even if that means saying it again."""

WEAK = 10
"""Up to this rank a rule gives way to a reference to an earlier turn."""


@frozen
class Rule:
    """A keyword pattern. Its named groups are reflected and filled into the replies."""

    rank: int
    pattern: re.Pattern[str]
    replies: tuple[str, ...]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


def _rule(rank: int, pattern: str, *replies: str) -> Rule:
    return Rule(rank, _pattern(pattern), replies)


ASKS_NAME = _pattern(
    r"\b(?:what (?:is |was )?|you (?:still )?(?:remember|know) |^(?:say|tell me) )my name(?: is)?"
    r"(?: again| now)?$|\bwho (?:am i|i am)$|\bwhat am i called$|\byou remember me$"
)
ASKS_LAST = _pattern(r"\bwhat (?:did i just say|was my last message|was the last thing i said)")
ASKS_FIRST = _pattern(r"\bwhat (?:did i say first|was my first message|was the first thing i)")
ASKS_PAST = _pattern(
    r"(?:\bwhat (?:did i (?:say|tell you)|have i (?:said|told you)|do you remember"
    r"|do you know(?= about (?:me|my)\b)|were we talking about|did we talk about)"
    r"|\bremember what i (?:said|told you))\b"
    r"(?:.* about (?P<about>.+?)(?: earlier| before)?$| earlier| before| so far|$)"
)

NEW_NAME = (
    "Good to meet you, {name}. What is on your mind?",
    "{name} it is. What shall we talk about?",
)
NAME = ("Your name is {name}.", "You told me that you are {name}.", "Still {name}, I trust.")
NO_NAME = (
    "I see no name in our recent conversation. What should I call you?",
    'I still have no name for you. Say "my name is" and then the name.',
)
NEW_FACT = ("So {fact}. What else should I know?", "Yes, I have noted that {fact}.")
FACT = ("You told me that {fact}.", "As I have it, {fact}.", "By your own account, {fact}.")
NO_FACT = (
    "I find nothing about that in our recent conversation. Will you tell me?",
    "I know only what you have told me lately, and that was not part of it.",
)
PAST = ("Earlier you said that {fact}.", "So far I have heard that {fact}.")
QUOTE = ('You said: "{quote}"', 'Your words were: "{quote}"')
NO_PAST = ("Nothing yet: this is where our conversation begins.",)
REFERENCE = (
    "Earlier you said that {fact}. Is there a connection?",
    "A while ago you mentioned that {fact}. What more is there to that?",
    "I keep coming back to this: {fact}. How does it fit in?",
)
NO_WORDS = (
    "Take your time. I am here when you have the words.",
    "I need a few words to work with. How has your day been?",
    "Even half a sentence would be a start.",
)
FOREIGN = (
    "I am sorry: I only match patterns in English. Could you say that in English?",
    "That is beyond my English patterns. A language model could answer it, but I am not one.",
)
QUESTION = (
    "I cannot answer that: I match patterns and am no language model. What is your own guess?",
    "Pattern matching gives me no answer to that. What brought the question up?",
    "That would take a language model, which I am not. What answer are you hoping for?",
)
GO_ON = (
    "What is the story behind that?",
    "And where does that leave you?",
    "Which part of that matters most to you?",
    "What happened next?",
    "How would you put that to a close friend?",
    "I am following. What else?",
    "What would you like to be different?",
    "Say a little more, if you like.",
)

_PEOPLE = (
    "mother|mum|mom|father|dad|parents|sister|brother|wife|husband|partner|girlfriend|boyfriend"
    "|son|daughter|children|kids|family|friends?|boss|colleagues?|neighbou?rs?|teacher"
)
_VERY = r"(?:(?:so|very|really|quite|pretty|rather|just|still|a bit|a little|feeling) )*"
_FEELING = rf"\bi (?:am|feel|have been|have felt) {_VERY}"

# fmt: off
RULES = sorted([
    _rule(100, r"\b(?:suicid(?:e|al)|(?:kill|hurt|harm)(?:ing)? myself|end my life|want to die)\b",
          "That sounds serious, and I am only a pattern-matching program. Please talk to someone "
          "now: a person you trust, a crisis line, or your local emergency number."),
    _rule(90, r"\b(?:what|who) are you(?: exactly| really)?$|\bhow do you work\b|\byour name\b"
              r"|\b(?:what|which) (?:\w+ )?model\b|\bwhat can you do\b|^help$|\babout yourself\b"
              r"|\b(?:are you|you are) (?:\w+ ){0,3}(?:ai|bot|chatbot|robot|human|person|real|llm"
              r"|model|machine|computer|program|chatgpt|gpt|claude|alive|conscious|sentient)\b"
              r"|\bdo you (?:\w+ )?understand\b",
          "I am {agent}, a small pattern-matching program and no language model. I pick out your "
          "words, keep track of a few of them, and ask about them.",
          "There is no language model here, only pattern matching. You do the thinking and I "
          "supply the questions."),
    _rule(85, r"^(?:(?:can|could|would|will) you (?:please )?|i (?:need|want) you to |help me )?"
              r"(?:write|translate|summari[sz]e|calculate|compute|explain|define|generate|create"
              r"|list|search|find|fix|debug|solve|draw|send|recommend|remind|describe|convert"
              r"|(?:tell|give|show|make) me) (?!is\b|was\b)\S",
          "I cannot do that: I am pattern matching, no language model. What do you need it for?",
          "That is a job for a language model, and I only match patterns. Where would you begin?"),
    _rule(80, r"^(?:(?:what|who|when|where|which)(?: \w+)? (?:is|are|was|were|did|does)"
              r"|who \w+|how (?:many|much|far|tall|big|old|does|to)|why (?:is|are|does|do))\b"
              r"(?!.*\b(?:i|me|my|you|your|we|he|she|they|up|new|going)\b) \S",
          "I have no facts to draw on: I am pattern matching, no language model. Why do you ask?",
          "A language model might know, but I only match patterns. What do you think it is?",
          "I cannot look that up, being pattern matching and no language model. Who could?"),
    _rule(75, r"^(?:good ?bye|bye|good ?night|farewell|see you|i (?:have to|must) go$)\b",
          "Goodbye, {name}. Come back whenever you like.",
          "Goodbye. I am glad that we talked.", "Until next time."),
    _rule(70, r"\bhow are you(?: doing| today)?$|\bhow is it going$|^what is up$",
          "Much as ever; programs have few bad days. How are you?",
          "No change here. How are things with you?"),
    _rule(69, r"\b(?:can|could|will) you help(?: me)?$|^i need (?:some |your )?help$|^help me$",
          "I can listen and ask questions, no more. What is the trouble?",
          "Only by asking questions. What is the hardest part?"),
    _rule(68, r"\b(?:died|passed away|funeral)\b",
          "I am sorry. Would you like to tell me about them?",
          "That is a real loss. Who is around you at the moment?"),
    _rule(65, _FEELING + r"(?P<x>sad|unhappy|depressed|down|lonely|miserable|upset|awful|bad)\b",
          "I am sorry that you feel {x}. When did it start?",
          "What tends to help, even a little, when you feel {x}?"),
    _rule(65, rf"\bi (?:am not|do not feel) {_VERY}(?:happy|well|good|great|ok|okay|fine)$",
          "I am sorry to hear it. What is wrong?", "How long has it been like that?"),
    _rule(65, _FEELING + r"(?:worried|anxious|nervous|afraid|scared|stressed) (?:about|of|by) "
                         r"(?P<x>.+)",
          "What is it about {x} that weighs on you most?",
          "Suppose things went well with {x}. What would that look like?"),
    _rule(64, _FEELING + r"(?P<x>worried|anxious|nervous|afraid|scared|stressed|angry|tired)\b",
          "What has left you so {x}?", "Is there a time when you feel less {x}?"),
    _rule(64, _FEELING + r"(?:happy|glad|excited|great|good|proud|better|fine|well|ok|okay)"
                         r"(?: today| now| thanks)?$",
          "That is good to hear. What has been going well?", "Long may it last. What helped?"),
    _rule(60, r"\bi (?:dreamt|dreamed)\b|\b(?:a|my) (?:\w+ )?(?:dream|nightmare)s?\b",
          "Which part of the dream has stayed with you?", "How did the dream leave you feeling?"),
    _rule(58, r"^i (?:still )?remember (?P<x>.+)",
          "So you remember {x}. What brought that back today?", "Which detail is the clearest?"),
    _rule(55, r"^i (?:really |just )?(?:want|would like|need) to (?P<x>.+)",
          "What would be the first step, if you were to {x}?",
          "What makes now the time to {x}?"),
    _rule(54, r"^i (?:really |just )?(?:want|would like|need) (?P<x>(?!to |you ).+)",
          "What difference would {x} make?", "And if you had to manage without {x}?"),
    _rule(54, r"^i wish (?P<x>.+)", "Imagine that {x}. What would you do first?"),
    _rule(53, r"^i (?:just |still )?cannot (?P<x>.+)",
          "What gets in the way when you try to {x}?", "Was there a time when you could {x}?"),
    _rule(52, r"^i (?:really )?(?P<verb>like|love|hate|trust|miss) you$",
          "You {verb} a handful of patterns, then. What have I said to earn it?"),
    _rule(51, r"^i (?:really )?(?P<verb>like|love|enjoy|hate|dislike|miss) (?P<x>(?!to ).+)",
          "What do you {verb} most about {x}?", "Has it always been that way with {x}?"),
    _rule(50, rf"\bmy (?P<who>{_PEOPLE})\b",
          "How are things between you and your {who}?",
          "What would your {who} say, hearing you now?",
          "What do you wish your {who} understood?"),
    _rule(48, r"\bshould i (?P<x>.+)",
          "Say you did {x}. How would you feel a week later?",
          "I am in no position to advise. Which way are you leaning?"),
    _rule(47, r"^(?:what|how) (?:should|can|do) i\b",
          "I only match patterns, so I have no advice. What have you tried so far?"),
    _rule(49, r"^what should i\b",
          "I only match patterns, so the choice is yours. What are the options?"),
    _rule(46, r"^why (?P<x>(?:do|am|did|can) i .+)",
          "Why {x}? What is the first answer that comes to you?"),
    _rule(45, r"^i (?:think|believe|guess|suppose|feel (?:like|that)) (?:that )?(?P<x>\S+ \S+ .+)",
          "What first gave you the idea that {x}?", "What would change your mind?"),
    _rule(44, r"^i (?:do not know|am not sure|have no idea)\b|^(?:maybe|perhaps|not sure|dunno)$",
          "You need not be certain. What is your best guess?", "What would help you to know?"),
    _rule(42, r"^i feel (?P<x>.+)",
          "When did you first notice that you feel {x}?", "What sets that feeling off?"),
    _rule(41, r"^i (?:live in|am from|come from) (?P<x>.+)",
          "What is life like in {x}?", "What would you show a visitor to {x}?"),
    _rule(41, r"^i work\b|\b(?:my job|at work|my work)\b|^work\b",
          "What is an ordinary day at work like for you?", "How much of work comes home with you?"),
    _rule(41, r"^i am (?P<x>(?:not|going to|\w+ing (?:to|a|the|my)) .+)",
          "So you are {x}. How do you feel about that?"),
    _rule(40, r"^i am (?P<x>(?!sorry\b|not\b|back$).+)",
          "What is it like for you, being {x}?", "So you are {x}. How did that come about?"),
    _rule(38, r"^you (?:are|seem|sound) (?P<x>.+)",
          "Perhaps I am {x}. What were you hoping for?", "What did I say that seemed {x}?"),
    _rule(37, r"^(?:are|do|can|could|will|would|have|did) you\b|\bwhat do you think\b",
          "I am only a set of patterns, with no views or talents. What about you?",
          "There is little to me but pattern matching. What made you wonder?"),
    _rule(36, r"^you (?P<x>(?:do not|never|always|keep|just) .+)",
          "It may well be that I {x}. What did I miss?"),
    _rule(35, r"^because\b",
          "That makes sense. Is it the whole of it?", "And what lies behind that, in turn?"),
    _rule(34, r"\b(?:everyone|everybody|nobody|no one)\b",
          "Who comes to mind first when you say that?", "Is there one person who is different?"),
    _rule(33, r"\b(?:always|never)\b",
          "When was the last time it went differently?", "How did it go most recently?"),
    _rule(30, r"^(?:i am )?sorry\b|^i apologi[sz]e", "No harm done. Where were we?", "It is fine."),
    _rule(30, r"^(?:thanks|thank you|cheers)\b",
          "You are welcome. Is there more on your mind?", "Any time."),
    _rule(20, r"^(?:hello|hi|hey|howdy|greetings|good (?:morning|afternoon|evening)|i am back)\b",
          "Hello again, {name}. What has happened since we spoke?",
          "Hello. What is on your mind today?", "Hello again. Where shall we start?"),
    _rule(15, r"^(?P<x>(?:i|my|we|our) \S+ .+)",
          "So {x}. How do you feel about that?", "You say that {x}. What does that mean for you?",
          "{x}. Tell me how that came to be."),
    _rule(12, r"^(?P<x>(?:he|she|they) \S+ .+)",
          "{x}, you say. How does that affect you?", "And what do you do when {x}?"),
    _rule(10, r"^(?:yes|yeah|yep|sure|right|ok|okay|exactly|of course)$",
          "All right. What follows from that?", "Good. Take me a step further."),
    _rule(10, r"^(?:no|nope|not really|not at all)$",
          "Fair enough. How would you put it?", "Then I had it wrong. What is closer to the mark?"),
], key=lambda rule: -rule.rank)
# fmt: on
