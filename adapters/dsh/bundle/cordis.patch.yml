- insert:
    - id: idlecompact
      name: dsh-idlecompact
