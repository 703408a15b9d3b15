"""Updates that end sessions or move them: someone left, or a group became a supergroup."""

from telegram import ChatMember, Update, User

from arta_core import Arta
from arta_core._adapter_api import drop_sessions, move_channel


def follow_membership(update: Update, arta: Arta, via: str) -> bool:
    """Apply *update*. Return True if it must get no turn, which would reopen what it ended."""
    if (message := update.message) is not None:
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            # Both chats get a notice. The second finds nothing left to move.
            old = message.migrate_from_chat_id or message.chat.id
            new = message.migrate_to_chat_id or message.chat.id
            move_channel(arta, f"telegram:{old}", f"telegram:{new}")
            return True
        if message.left_chat_member is not None:
            return _left(message.left_chat_member, message.from_user, message.chat.id, arta, via)
    elif change := update.my_chat_member or update.chat_member:
        member = change.new_chat_member
        gone = member.status in (ChatMember.LEFT, ChatMember.BANNED)
        if gone or not getattr(member, "is_member", True):  # Someone restricted can leave too.
            return _left(member.user, change.from_user, change.chat.id, arta, via)
    return False


def _left(leaver: User, actor: User | None, chat_id: int, arta: Arta, via: str) -> bool:
    account = f"telegram:{leaver.id}"
    is_the_bot = account == via
    drop_sessions(arta, [f"telegram:{chat_id}"], via=via, account=None if is_the_bot else account)
    return is_the_bot or actor is None or actor.id == leaver.id
