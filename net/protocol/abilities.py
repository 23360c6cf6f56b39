"""How abilities go on the wire, for clients with FLAG_ABILITIES. See docs/reference/protocol.md.

S_Ability        u8 slot, a RULE, u8 size and name, u8 size and projectile
S_AbilityRules   u8 revision, f64 max_stamina, f64 stamina_per_second. It puts in force the
                 abilities that were sent since the last one.

An S_Stream with HAS_ABILITIES ends with:
    u8 head      HAS_OWN_STATE, plus the number of others' uses
    own state    if flagged: a USER, then a u32 for each bit of its `recharging`, lowest first
    uses         u16 slot in the view, u8 the id's lowest byte, u8 ability | phase << 5, u8 number
"""

from struct import Struct

RULE = Struct("<BBBIII5d")  # the fields of ecs.abilities.rules.RULE
RULES = Struct("<Bdd")
USER = Struct("<BBII3f4I")  # those of ecs.abilities.rules.USER, but for the last
SHOWN_USE = Struct("<HBBB")
USER_BYTES = USER.size
SHOWN_USE_BYTES = SHOWN_USE.size
HAS_OWN_STATE, PHASE_SHIFT = 128, 5
MAX_SHOWN_USES = 48
